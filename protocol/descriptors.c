#include "protocol/descriptors.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>

#include "base/macros.h"

typedef union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(TD_DESCRIPTORS_MAX * sizeof(int))];
} control;

static ssize_t send_message(int socket, struct iovec *pieces, size_t count, const int *descriptors,
                            size_t descriptor_count)
{
    if (count == 1 && descriptor_count == 0) {
        return send(socket, pieces->iov_base, pieces->iov_len, MSG_NOSIGNAL);
    }
    control rights;
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = count};
    if (descriptor_count > 0) {
        size_t size = descriptor_count * sizeof(int);
        rights.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(rights.bytes + CMSG_LEN(0), descriptors, size);
        message.msg_control = &rights;
        message.msg_controllen = CMSG_LEN(size);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

void td_skip_pieces(struct iovec **pieces, size_t *count, size_t size)
{
    for (; *count > 0 && size >= (*pieces)->iov_len; --*count, ++*pieces) {
        size -= (*pieces)->iov_len;
    }
    if (*count > 0) {
        **pieces = (struct iovec){(char *)(*pieces)->iov_base + size, (*pieces)->iov_len - size};
    }
}

ssize_t td_send_pieces(int socket, struct iovec **pieces, size_t *count, const int *descriptors,
                       size_t descriptor_count)
{
    struct iovec *last = *pieces, *end = last + TD_MIN(*count, IOV_MAX);
    size_t left = TD_MOST_PER_CALL;
    for (; last + 1 < end && last->iov_len < left; last++) {
        left -= last->iov_len;
    }
    size_t whole = last->iov_len;
    last->iov_len = TD_MIN(whole, left);
    ssize_t sent =
        send_message(socket, *pieces, (size_t)(last - *pieces) + 1, descriptors, descriptor_count);
    last->iov_len = whole;
    if (sent >= 0) {
        td_skip_pieces(pieces, count, (size_t)sent);
    }
    return sent;
}

ssize_t td_receive_bytes(int socket, struct iovec room, int *descriptors, size_t *count,
                         size_t most, bool *lost)
{
    control rights;
    room.iov_len = TD_MIN(room.iov_len, TD_MOST_PER_CALL);
    /* The kernel closes those that have no room. */
    size_t wanted = most > *count ? CMSG_LEN((most - *count) * sizeof(int)) : 0;
    struct msghdr message = {
        .msg_iov = &room, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = wanted};
    ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    if (size <= 0) {
        return size;
    }
    *lost |= (message.msg_flags & MSG_CTRUNC) != 0;
    if (CMSG_FIRSTHDR(&message) && rights.header.cmsg_type == SCM_RIGHTS) {
        size_t added = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(descriptors + *count, rights.bytes + CMSG_LEN(0), added * sizeof(int));
        *count += added;
    }
    return size;
}
