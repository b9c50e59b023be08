/* What the machine does with no server in the way, in seconds. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

#define MESSAGE_SIZE 100

static bool send_message(int socket)
{
    static const char message[MESSAGE_SIZE];
    return send(socket, message, sizeof message, MSG_NOSIGNAL) == sizeof message;
}

static bool receive_message(int socket)
{
    char message[MESSAGE_SIZE];
    return recv(socket, message, sizeof message, MSG_WAITALL) == sizeof message;
}

/* COUNT: one round trip between two processes that block on a Unix socket. */
static void round_trip(char **arguments)
{
    long count = number(arguments[0]);
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "cannot make a socket pair");
    pid_t echo = fork();
    require(echo >= 0, "cannot fork");
    if (echo == 0) {
        close(ends[0]);
        while (receive_message(ends[1]) && send_message(ends[1])) {
        }
        _exit(0);
    }
    close(ends[1]);
    double start = now();
    for (long i = 0; i < count; i++) {
        require(send_message(ends[0]) && receive_message(ends[0]), "the echo stopped");
    }
    printf("%g\n", (now() - start) / (double)count);
    close(ends[0]);
    waitpid(echo, NULL, 0);
}

static void *touched_memory(size_t size, int byte)
{
    void *memory = malloc(size);
    require(memory, "out of memory");
    return memset(memory, byte, size);
}

/* BYTES: one memcpy between pages that are in place. */
static void copy(char **arguments)
{
    size_t size = (size_t)number(arguments[0]);
    char *source = touched_memory(size, 1), *target = touched_memory(size, 2);
    double start = now();
    memcpy(target, source, size);
    printf("%g\n", now() - start);
    require(memcmp(target, source, size) == 0, "the copy differs");
    free(source);
    free(target);
}

#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
static uint64_t
sum_words(const uint64_t *words, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += words[i];
    }
    return sum;
}

/* BYTES: one thread reads them once. */
static void pass(char **arguments)
{
    size_t count = (size_t)number(arguments[0]) / sizeof(uint64_t);
    uint64_t *words = touched_memory(count * sizeof *words, 1);
    double seconds = 0;
    /* The first pass writes back what memset left in the cache. */
    for (int round = 0; round < 2; round++) {
        double start = now();
        require(sum_words(words, count) == count * words[0], "the sum is wrong");
        seconds = now() - start;
    }
    printf("%g\n", seconds);
    free(words);
}

int main(int argc, char **argv)
{
    static const bench_job jobs[] = {
        {"round-trip", 1, round_trip}, {"copy", 1, copy}, {"pass", 1, pass}, {0}};
    return run_job(jobs, argc, argv);
}
