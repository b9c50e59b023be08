#include <errno.h>
#include <math.h>
#include <poll.h>
#include <sys/socket.h>

#include "client/link.h"

/* A daemon that closes a connection in the middle of a message may first have said why. */
static td_code fail_to_send(td_link *link, int cause, td_wait *wait, td_error *err)
{
    if (cause == ETOOMANYREFS) {
        return td_fail(err, TD_ERR_LIMIT, "too many descriptors are in flight to send another");
    }
    if (td_link_hung_up(link) && td_link_receive(link, wait, err) == TD_OK) {
        td_message message;
        msgpack_object object;
        const td_link_inbox *inbox = &link->inbox;
        if (td_object_parse(inbox->bytes.data + inbox->start, &inbox->scanner, &link->arena,
                            &object, err) == TD_OK &&
            td_message_from_object(&object, &message, err) == TD_OK &&
            message.type == TD_RESPONSE && !(message.has_id && message.id == TD_OWN_ID)) {
            TD_TRY(td_message_error(&message, err));
        }
    }
    return td_fail(err, TD_ERR_CONNECTION, "%s", strerror(cause));
}

static ssize_t send_some(td_link *link, struct iovec **pieces, size_t *count, int descriptor)
{
    return link->tls ? td_tls_send(link->tls, pieces, count)
                     : td_send_pieces(link->fd, pieces, count, &descriptor, descriptor >= 0);
}

td_code td_link_send(td_link *link, struct iovec *pieces, size_t count, int descriptor,
                     td_wait *wait, td_error *err)
{
    for (bool waited = false; count > 0;) {
        if (send_some(link, &pieces, &count, descriptor) >= 0) {
            descriptor = -1;
            if (waited) { /* the daemon has made room */
                td_wait_heard(wait);
            }
            TD_TRY(count == 0 ? TD_OK : td_wait_yield(wait, err));
        } else if (errno == EAGAIN || errno == EINTR) {
            TD_TRY(td_wait_ready(wait, link->fd, POLLOUT, INFINITY, err));
            waited = true;
        } else {
            return fail_to_send(link, errno, wait, err);
        }
    }
    return TD_OK;
}

/* Its hello left room for these, so packing cannot fail. */
static void start_notification(td_link *link, td_packer *packer, const char *method, size_t count)
{
    link->own_message.size = 0;
    td_packer_start(packer, &link->own_message, TD_UNLIMITED);
    td_pack_notification(packer, method, count);
}

static ssize_t send_notification(td_link *link, td_packer *packer)
{
    td_error ignored;
    td_packer_finish(packer, &ignored);
    struct iovec whole = {link->own_message.data, link->own_message.size}, *pieces = &whole;
    return send_some(link, &pieces, &(size_t){1}, -1);
}

bool td_link_nudge(td_link *link, const char *method)
{
    td_packer packer;
    start_notification(link, &packer, method, 0);
    ssize_t sent = send_notification(link, &packer);
    /* What TLS has sealed cannot be left out. */
    return sent == (ssize_t)link->own_message.size || (sent < 0 && errno == EAGAIN && !link->tls);
}

bool td_link_cancel(td_link *link, uint32_t id)
{
    td_packer packer;
    start_notification(link, &packer, "cancel", 1);
    td_pack_uint(&packer, id);
    ssize_t sent = send_notification(link, &packer);
    return sent == (ssize_t)link->own_message.size;
}
