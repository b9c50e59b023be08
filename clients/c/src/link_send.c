#include <errno.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <sys/socket.h>

#include "client/link.h"

static ssize_t send_some(int fd, struct iovec *pieces, size_t count, int descriptor)
{
    if (count == 1 && descriptor < 0) {
        return send(fd, pieces->iov_base, pieces->iov_len, MSG_NOSIGNAL);
    }
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = TD_MIN(count, IOV_MAX)};
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    if (descriptor >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        header->cmsg_len = CMSG_LEN(sizeof(int));
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    }
    return sendmsg(fd, &message, MSG_NOSIGNAL);
}

/* A daemon that closes a connection in the middle of a message may first have said why. */
static td_code fail_to_send(td_link *link, int cause, td_wait *wait, td_error *err)
{
    if (cause == ETOOMANYREFS) {
        return td_fail(err, TD_ERR_LIMIT, "too many descriptors are in flight to send another");
    }
    if (td_link_hung_up(link) && td_link_receive(link, wait, err) == TD_OK) {
        td_message message;
        msgpack_object object;
        const td_inbox *inbox = &link->inbox;
        if (td_object_parse(inbox->bytes.data + inbox->start, &inbox->scanner, &link->arena,
                            &object, err) == TD_OK &&
            td_message_from_object(&object, &message, err) == TD_OK &&
            message.type == TD_RESPONSE && !(message.has_id && message.id == TD_CHORE_ID)) {
            TD_TRY(td_message_error(&message, err));
        }
    }
    return td_fail(err, TD_ERR_CONNECTION, "%s", strerror(cause));
}

td_code td_link_send(td_link *link, struct iovec *pieces, size_t count, int descriptor,
                     td_wait *wait, td_error *err)
{
    while (count > 0) {
        ssize_t sent = send_some(link->fd, pieces, count, descriptor);
        if (sent < 0) {
            if (errno != EAGAIN && errno != EINTR) {
                return fail_to_send(link, errno, wait, err);
            }
            TD_TRY(td_wait_ready(wait, link->fd, POLLOUT, INFINITY, err));
            continue;
        }
        descriptor = -1;
        size_t left = (size_t)sent;
        for (; count > 0 && left >= pieces->iov_len; count--, pieces++) {
            left -= pieces->iov_len;
        }
        if (count > 0) {
            *pieces = (struct iovec){(char *)pieces->iov_base + left, pieces->iov_len - left};
        }
    }
    return TD_OK;
}

bool td_link_nudge(td_link *link, const char *method)
{
    td_packer packer;
    td_error ignored;
    link->chore.size = 0; /* its hello left room, so this cannot fail */
    td_packer_start(&packer, &link->chore, TD_UNLIMITED);
    td_pack_notification(&packer, method, 0);
    td_packer_finish(&packer, &ignored);
    ssize_t sent = send(link->fd, link->chore.data, link->chore.size, MSG_NOSIGNAL);
    return sent == (ssize_t)link->chore.size || (sent < 0 && errno == EAGAIN);
}
