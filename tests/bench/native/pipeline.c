/* One load loop for both servers. Each client sends the batch of requests that is on stdin, waits
 * for all its replies, and sends it again. The arguments are SOCKET CLIENTS DEPTH BATCHES, where
 * DEPTH counts the batch's requests. Prints the seconds for each request. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "support.h"

#define MOST_EVENTS 64

/* The size of the integer reply at `data`, or 0 if more must come. Any other reply is fatal. */
typedef size_t reply_size(const unsigned char *data, size_t size);

typedef struct load_client {
    int socket;
    long batches_left, replies_left;
    size_t held;
    unsigned char input[4096];
} load_client;

static char batch[1 << 16];
static size_t batch_size;
static long depth;

/* [1, id below 128, nil, unsigned integer] */
static size_t msgpack_reply_size(const unsigned char *data, size_t size)
{
    if (size < 5) {
        return 0;
    }
    bool small = data[4] < 0x80;
    require(data[0] == 0x94 && data[3] == 0xc0 && (small || (data[4] & 0xfc) == 0xcc),
            "tensord refused a request");
    size_t whole = small ? 5 : 5 + ((size_t)1 << (data[4] & 3));
    return whole <= size ? whole : 0;
}

static size_t resp_reply_size(const unsigned char *data, size_t size)
{
    const unsigned char *end = memchr(data, '\n', size);
    require(!end || data[0] == ':', "Valkey refused a request");
    return end ? (size_t)(end - data) + 1 : 0;
}

static void connect_client(load_client *client, const char *path, int poller)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    client->socket = socket(AF_UNIX, SOCK_STREAM, 0);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = client};
    require(client->socket >= 0 &&
                connect(client->socket, (struct sockaddr *)&address, sizeof address) == 0 &&
                epoll_ctl(poller, EPOLL_CTL_ADD, client->socket, &event) == 0,
            "cannot connect");
}

static void send_batch(load_client *client)
{
    require(write(client->socket, batch, batch_size) == (ssize_t)batch_size, "cannot send");
    client->batches_left--;
    client->replies_left = depth;
}

/* Returns how many replies came. */
static long receive(load_client *client, reply_size *measure)
{
    ssize_t got =
        read(client->socket, client->input + client->held, sizeof client->input - client->held);
    require(got > 0, "the server closed a connection");
    size_t end = client->held + (size_t)got, at = 0;
    long count = 0;
    for (size_t size; (size = measure(client->input + at, end - at)); at += size) {
        count++;
    }
    client->held = end - at;
    memmove(client->input, client->input + at, client->held);
    client->replies_left -= count;
    if (client->replies_left == 0 && client->batches_left) {
        send_batch(client);
    }
    return count;
}

static void load(char **arguments, reply_size *measure)
{
    long count = number(arguments[1]), batches = number(arguments[3]);
    depth = number(arguments[2]);
    batch_size = fread(batch, 1, sizeof batch, stdin);
    require(feof(stdin), "the batch is too large");
    int poller = epoll_create1(0);
    load_client *clients = calloc((size_t)count, sizeof *clients);
    require(clients, "out of memory");
    for (long i = 0; i < count; i++) {
        connect_client(&clients[i], arguments[0], poller);
        clients[i].batches_left = batches;
    }

    double start = now();
    for (long i = 0; i < count; i++) {
        send_batch(&clients[i]);
    }
    long total = count * batches * depth;
    for (long answered = 0; answered < total;) {
        struct epoll_event events[MOST_EVENTS];
        int ready = epoll_wait(poller, events, MOST_EVENTS, -1);
        for (int i = 0; i < ready; i++) {
            answered += receive(events[i].data.ptr, measure);
        }
    }
    printf("%g\n", (now() - start) / (double)total);
    free(clients);
}

static void load_tensord(char **arguments)
{
    load(arguments, msgpack_reply_size);
}

static void load_valkey(char **arguments)
{
    load(arguments, resp_reply_size);
}

int main(int argc, char **argv)
{
    static const bench_job jobs[] = {{"tensord", 4, load_tensord}, {"valkey", 4, load_valkey}, {0}};
    return run_job(jobs, argc, argv);
}
