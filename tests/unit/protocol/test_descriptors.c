/* The sockets block here, so that a call with no bound would move all the bytes at once. */
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/descriptors.h"
#include "support/suite.h"

#define SIZE (3 * TD_MOST_PER_CALL + 5)

static const size_t piece_sizes[] = {SIZE, TD_MOST_PER_CALL, TD_MOST_PER_CALL - 1, 300001, 100};

static bool send_in_bounded_calls(int socket, const char *bytes, size_t piece_size)
{
    static struct iovec all[SIZE / 100 + 1];
    struct iovec *pieces = all;
    size_t count = 0;
    for (size_t at = 0; at < SIZE; at += piece_size) {
        all[count++] = (struct iovec){(char *)bytes + at, TD_MIN(piece_size, SIZE - at)};
    }
    while (count > 0) {
        ssize_t sent = td_send_pieces(socket, &pieces, &count, NULL, 0);
        if (sent <= 0 || (size_t)sent > TD_MOST_PER_CALL) {
            return false;
        }
    }
    return true;
}

START_TEST(many_bytes_arrive_whole_in_bounded_calls)
{
    static char sent[SIZE], received[SIZE];
    for (size_t i = 0; i < SIZE; i++) {
        sent[i] = (char)(i % 251);
    }
    int ends[2], status = 0, least = SIZE;
    ck_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    ck_assert(setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &least, sizeof least) == 0);
    pid_t sender = fork();
    close(ends[sender == 0 ? 0 : 1]);
    if (sender == 0) {
        _exit(send_in_bounded_calls(ends[1], sent, piece_sizes[_i]) ? 0 : 1);
    }
    for (size_t at = 0, none = 0; at < SIZE;) {
        bool lost = false;
        struct iovec room = {received + at, SIZE - at};
        ssize_t size = td_receive_bytes(ends[0], room, NULL, &none, 0, &lost);
        ck_assert(size > 0 && (size_t)size <= TD_MOST_PER_CALL);
        at += (size_t)size;
    }
    close(ends[0]);
    ck_assert(waitpid(sender, &status, 0) == sender && status == 0);
    ck_assert(memcmp(sent, received, SIZE) == 0);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, many_bytes_arrive_whole_in_bounded_calls, 0, TD_COUNT(piece_sizes));
}
