#include <errno.h>
#include <math.h>
#include <poll.h>
#include <unistd.h>

#include "client/link.h"

#define LEAST_ROOM (16 * TD_KIB)
#define MALLOC_ALIGNMENT 16

void td_link_expect(td_link *link)
{
    td_link_inbox *inbox = &link->inbox;
    while (inbox->descriptor_count > 0) {
        close(inbox->descriptors[--inbox->descriptor_count]);
    }
    if (inbox->bytes.capacity > 4 * TD_LARGE_RESPONSE) {
        td_bytes_free(&inbox->bytes);
    }
    inbox->bytes.size = inbox->start = 0;
    inbox->placed = inbox->descriptors_lost = false;
    td_scanner_start_response(&inbox->scanner, TD_UNLIMITED);
    td_arena_reset(&link->arena);
}

/* Makes room for all that the headers so far promise. A large message most often ends with its one
 * tensor's data, so it is placed with its end aligned, and then that data need not be moved. */
static td_code make_room(td_link_inbox *inbox, td_error *err)
{
    const td_scanner *scanner = &inbox->scanner;
    size_t promised = scanner->least > scanner->size ? scanner->least - scanner->size : 0;
    if (!td_bytes_reserve(&inbox->bytes, promised + LEAST_ROOM)) {
        return td_fail(err, TD_ERR_LIMIT, "out of memory for a reply of %zu bytes", scanner->least);
    }
    if (!inbox->placed && scanner->least >= TD_LARGE_RESPONSE) {
        inbox->placed = true;
        inbox->start = td_round_up(scanner->least, MALLOC_ALIGNMENT) - scanner->least;
        memmove(inbox->bytes.data + inbox->start, inbox->bytes.data, inbox->bytes.size);
        inbox->bytes.size += inbox->start;
    }
    return TD_OK;
}

static ssize_t receive_some(td_link *link)
{
    td_link_inbox *inbox = &link->inbox;
    td_bytes *bytes = &inbox->bytes;
    struct iovec room = {bytes->data + bytes->size, bytes->capacity - bytes->size};
    if (link->tls) {
        return td_tls_receive(link->tls, room);
    }
    return td_receive_bytes(link->fd, room, inbox->descriptors, &inbox->descriptor_count,
                            TD_DESCRIPTORS_MAX, &inbox->descriptors_lost);
}

static bool came_nothing(ssize_t size)
{
    return size < 0 && (errno == EAGAIN || errno == EINTR);
}

static bool spin_for_some(td_link *link, ssize_t *size)
{
    for (bool again = td_reply_spin_start(&link->spin); again;
         again = td_reply_spin_again(&link->spin)) {
        *size = receive_some(link);
        if (!came_nothing(*size)) {
            td_reply_spin_hit(&link->spin);
            return true;
        }
    }
    return false;
}

/* Only one request is in flight, so bytes past its response can only be a daemon's last words. */
static td_code take_in(td_link_inbox *inbox, ssize_t size, td_error *err)
{
    if (size <= 0) {
        return td_fail(err, TD_ERR_CONNECTION, "%s",
                       size == 0 ? "it closed the connection" : strerror(errno));
    }
    size_t used = 0;
    if (td_scanner_feed(&inbox->scanner, inbox->bytes.data + inbox->bytes.size, (size_t)size, &used,
                        err) != TD_OK) {
        return td_fail(err, TD_ERR_PROTOCOL, "the reply cannot be read: %s", err->message);
    }
    inbox->bytes.size += used;
    return TD_OK;
}

static td_code await_some(td_link *link, td_wait *wait, td_error *err)
{
    ssize_t size = 0;
    bool came = false;
    if (link->inbox.bytes.size == 0 && !(link->tls && td_tls_holds_bytes(link->tls))) {
        came = spin_for_some(link, &size);
    } else {
        size = receive_some(link);
        came = !came_nothing(size);
    }
    while (!came) {
        TD_TRY(td_wait_ready(wait, link->fd, POLLIN, INFINITY, err));
        size = receive_some(link);
        came = !came_nothing(size);
    }
    return take_in(&link->inbox, size, err);
}

td_code td_link_receive(td_link *link, td_wait *wait, td_error *err)
{
    while (!link->inbox.scanner.complete) {
        TD_TRY(make_room(&link->inbox, err));
        TD_TRY(await_some(link, wait, err));
        td_wait_heard(wait);
        TD_TRY(link->inbox.scanner.complete ? TD_OK : td_wait_yield(wait, err));
    }
    return TD_OK;
}

td_code td_link_receive_now(td_link *link, td_error *err)
{
    while (!link->inbox.scanner.complete) {
        TD_TRY(make_room(&link->inbox, err));
        ssize_t size = receive_some(link);
        if (came_nothing(size)) {
            break;
        }
        TD_TRY(take_in(&link->inbox, size, err));
    }
    return TD_OK;
}

td_code td_response_read(const char *data, const td_scanner *scanner, uint32_t id, td_arena *arena,
                         msgpack_object *result, td_error *err)
{
    msgpack_object object;
    td_message message;
    TD_TRY(td_object_parse(data, scanner, arena, &object, err));
    TD_TRY(td_message_from_object(&object, &message, err));
    if (message.type == TD_RESPONSE) {
        TD_TRY(td_message_error(&message, err));
    }
    if (message.type != TD_RESPONSE || !message.has_id || message.id != id) {
        return td_fail(err, TD_ERR_PROTOCOL,
                       "expected the response to request %u, got another "
                       "message",
                       id);
    }
    *result = message.result;
    return TD_OK;
}

td_code td_link_result(td_link *link, uint32_t id, msgpack_object *result, td_error *err)
{
    const td_link_inbox *inbox = &link->inbox;
    return td_response_read(inbox->bytes.data + inbox->start, &inbox->scanner, id, &link->arena,
                            result, err);
}
