/* A connection's life, and its sending side. net/serve.c has the receiving side. */
#include "daemon/net/connection.h"

#include <inttypes.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/calls/waiters.h"
#include "daemon/feeds/feed.h"
#include "daemon/feeds/shared_memory.h"
#include "daemon/log.h"
#include "daemon/net/mailbox.h"
#include "daemon/net/sweep.h"
#include "daemon/net/turn.h"
#include "store/write.h"

#define SMALL_REPLY (64 * TD_KIB)         /* after a larger one, the next request will be a while */
#define STRANGER_MAX_MESSAGE (4 * TD_KIB) /* enough for a hello with a token */

static void on_poll(uv_poll_t *poll, int status, int events)
{
    td_connection *connection = poll->data;
    if (status < 0) { /* the client left replies unread, but its requests still count */
        connection->hung_up = true;
        connection->events = 0;
    }
    connection->readable |= (events & UV_READABLE) != 0;
    td_connection_serve(connection);
}

static void watch(td_connection *connection, int events)
{
    if (events != connection->events && !connection->hung_up) {
        connection->events = events;
        if (events) {
            uv_poll_start(&connection->poll, events, on_poll);
        } else {
            uv_poll_stop(&connection->poll);
        }
    }
}

static void describe_peer(td_connection *connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (connection->local) {
        connection->trusted = true;
        connection->from_own_user =
            getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
            peer.uid == geteuid();
        return;
    }
    /* A host that vanishes sends no close, and its waits would last for ever. */
    int on = 1, idle_seconds = 30, probe_seconds = 5;
    setsockopt(connection->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(connection->fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(connection->fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
    setsockopt(connection->fd, IPPROTO_TCP, TCP_KEEPINTVL, &probe_seconds, sizeof probe_seconds);
}

void td_connection_release(td_connection *connection)
{
    if (--connection->references == 0) {
        td_inbox_free(&connection->inbox);
        td_outbox_free(&connection->outbox);
        td_free(&connection->server->memory, connection, sizeof *connection);
    }
}

td_code td_connection_open(td_server *server, int fd, bool local, td_error *err)
{
    td_connection *connection = td_alloc(&server->memory, sizeof *connection);
    if (!connection) {
        return td_fail_memory(err);
    }
    *connection = (td_connection){.server = server,
                                  .id = ++server->last_connection_id,
                                  .fd = fd,
                                  .references = 1,
                                  .local = local};
    size_t max_message = local ? server->config->limits.max_message : STRANGER_MAX_MESSAGE;
    if (!td_outbox_init(&connection->outbox, &server->memory) ||
        !td_inbox_init(&connection->inbox, &server->held, max_message) ||
        uv_poll_init(&server->loop, &connection->poll, fd) != 0) {
        td_connection_release(connection);
        return td_fail_memory(err);
    }
    connection->poll.data = connection;
    td_list_init(&connection->work_link);
    td_list_init(&connection->settle_link);
    td_list_init(&connection->waiters);
    td_list_push(&server->connections, &connection->link);
    server->connection_count++;
    describe_peer(connection);
    td_turn_touch(connection);
    return TD_OK;
}

static bool pack_error(td_bytes *bytes, const uint32_t *id, const td_error *error,
                       td_error_form form)
{
    td_packer packer;
    td_error ignored;
    td_packer_start(&packer, bytes, SIZE_MAX / 2);
    td_pack_error_response(&packer, id, error, form);
    return td_packer_finish(&packer, &ignored) == TD_OK;
}

void td_connection_turn_away(td_server *server, int fd, const td_error *error)
{
    td_bytes bytes = {.budget = &server->memory};
    if (pack_error(&bytes, NULL, error, TD_ERROR_AS_PAIR)) {
        send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    }
    td_bytes_free(&bytes);
    close(fd);
}

void td_connection_send_error(td_connection *connection, const uint32_t *id, const td_error *error)
{
    if (!connection->closed &&
        !pack_error(&connection->outbox.bytes, id, error, connection->error_form)) {
        shutdown(connection->fd, SHUT_RDWR); /* better than a response that never comes */
    }
    td_turn_touch(connection);
}

void td_connection_count_refusal(td_connection *connection, const td_error *error)
{
    if (connection->refusal_count++ == 0) {
        connection->first_refusal = *error;
    }
}

td_code td_connection_describe_refusals(const td_connection *connection, td_error *err)
{
    td_refusals fed = td_feed_refusals(connection->feed);
    const td_error *sent = &connection->first_refusal;
    uint64_t count = connection->refusal_count + fed.count;
    if (count == 0) {
        return TD_OK;
    }
    if (fed.count) {
        td_error_set(err, fed.code, "%s", fed.message);
    } else {
        *err = *sent;
    }
    if (count > 1) { /* the Python package of release 1.0 reads the count from these words */
        td_error_append(err, " (%" PRIu64 " refusals in all)", count);
    }
    td_error_add_number(err, "count", (int64_t)count);
    return err->code;
}

void td_connection_finish(td_connection *connection)
{
    if (!connection->finished) {
        connection->finished = true;
        td_waiters_cancel(connection);
        td_store_delete_owned(connection->server->store, connection->id);
        td_turn_touch(connection);
    }
}

void td_connection_fail(td_connection *connection, const uint32_t *id, const td_error *error)
{
    td_connection_send_error(connection, id, error);
    td_connection_finish(connection);
}

bool td_connection_is_abandoned(const td_connection *connection)
{
    struct pollfd state = {.fd = connection->fd, .events = POLLRDHUP};
    return poll(&state, 1, 0) > 0;
}

static void forget_descriptors(td_connection *connection)
{
    connection->server->unread_descriptors -= connection->unread_descriptors;
    connection->unread_descriptors = 0;
}

/* Descriptors in flight count against one limit for the whole user, so no client gets many. */
size_t td_connection_descriptor_room(td_connection *connection)
{
    td_server *server = connection->server;
    int unread_bytes = 0;
    if (connection->unread_descriptors && connection->outbox.parcel_count == 0 &&
        ioctl(connection->fd, SIOCOUTQ, &unread_bytes) == 0 && unread_bytes == 0) {
        forget_descriptors(connection);
    }
    bool plenty = server->unread_descriptors < server->descriptor_limit / 4;
    return connection->wants_mapped && plenty && connection->unread_descriptors < TD_DESCRIPTORS_MAX
               ? TD_DESCRIPTORS_MAX - connection->unread_descriptors
               : 0;
}

void td_connection_add_parcel(td_connection *connection, td_parcel *parcel)
{
    if (connection->closed) {
        td_parcel_free(parcel);
        return;
    }
    connection->unread_descriptors += parcel->descriptor_count;
    connection->server->unread_descriptors += parcel->descriptor_count;
    td_outbox_add(&connection->outbox, parcel);
    td_turn_touch(connection);
}

static bool journal_has_caught_up(const td_connection *connection)
{
    const td_durability *durability = connection->server->durability;
    return !durability || (td_durability_safe(durability) >= connection->ticket &&
                           (!connection->sync_ticket ||
                            td_durability_synced(durability) >= connection->sync_ticket));
}

static td_sending send_responses(td_connection *connection)
{
    if (td_outbox_size(&connection->outbox) == 0) {
        return TD_SENT_ALL;
    }
    connection->outbox.broken |= connection->hung_up;
    if (connection->local && td_outbox_size(&connection->outbox) < SMALL_REPLY) {
        td_spin_on_reply(&connection->server->spin, connection);
    }
    if (connection->mailbox) {
        td_mailbox_deliver(connection);
    }
    return td_outbox_send(&connection->outbox, connection->fd, &connection->progressed);
}

void td_connection_settle(td_connection *connection)
{
    if (!journal_has_caught_up(connection)) {
        td_turn_await_disk(connection);
        watch(connection, 0);
        return;
    }
    if (connection->feed) {
        td_feed_confirm(connection->feed);
    }
    td_sending sending = send_responses(connection);
    bool job_may_answer = connection->references > 1;
    if (connection->finished && sending == TD_SENT_ALL && !job_may_answer) {
        td_connection_close(connection);
        return;
    }
    bool able = td_connection_is_able(connection);
    if (able && (connection->has_backlog || connection->hung_up || connection->inbox.ended)) {
        td_turn_schedule(connection);
    }
    watch(connection, (able && !connection->inbox.ended ? UV_READABLE : 0) |
                          (sending == TD_SOCKET_IS_FULL ? UV_WRITABLE : 0));
    if (sending != TD_SENT_ALL || td_sweep_is_needed_for(connection)) {
        td_sweep_start(connection->server);
    }
}

bool td_connection_send_last(td_connection *connection)
{
    if (connection->feed) {
        td_feed_confirm(connection->feed);
    }
    connection->progressed = false;
    return send_responses(connection) == TD_SENT_ALL;
}

static void on_closed(uv_handle_t *handle)
{
    td_connection_release(handle->data);
}

void td_connection_close(td_connection *connection)
{
    td_server *server = connection->server;
    td_error unseen;
    if (td_connection_describe_refusals(connection, &unseen) != TD_OK) {
        td_log("a client left without hearing that a no-wait write was refused: %s",
               unseen.message);
    }
    connection->closed = true;
    td_connection_finish(connection);
    td_feed_close(connection->feed);
    connection->feed = NULL;
    td_shared_memory_release(connection->scratch);
    td_shared_memory_release(connection->mailbox);
    server->mailbox_owner = server->mailbox_owner == connection ? NULL : server->mailbox_owner;
    td_claim_drop(&connection->claim);
    forget_descriptors(connection);
    td_spin_on_close(&server->spin, connection);
    td_list_remove(&connection->link);
    td_list_remove(&connection->work_link);
    td_list_remove(&connection->settle_link);
    server->connection_count--;
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    close(connection->fd);
}
