/* Bytes with descriptors, over a Unix socket. Both return as sendmsg and recvmsg do. */
#ifndef TD_PROTOCOL_DESCRIPTORS_H
#define TD_PROTOCOL_DESCRIPTORS_H

#include <stdbool.h>
#include <sys/uio.h>

/* The most descriptors that one message carries. */
#define TD_DESCRIPTORS_MAX 64

/* In bytes. Even a call that does not block goes on for as long as the other end keeps up. */
#define TD_MOST_PER_CALL ((size_t)1 << 20)

/* Moves `pieces` and `count`, which is not 0, past what was sent. The descriptors go with the first
 * byte. */
ssize_t td_send_pieces(int socket, struct iovec **pieces, size_t *count, const int *descriptors,
                       size_t descriptor_count);

void td_skip_pieces(struct iovec **pieces, size_t *count, size_t size);

/* Adds to the `count` descriptors held, up to `most`. Any more are closed, and set `lost`. */
ssize_t td_receive_bytes(int socket, struct iovec room, int *descriptors, size_t *count,
                         size_t most, bool *lost);

#endif
