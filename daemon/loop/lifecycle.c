#include "daemon/loop/lifecycle.h"

#include <math.h>
#include <poll.h>
#include <unistd.h>

#include "daemon/calls/binding.h"
#include "daemon/calls/put_off.h"
#include "daemon/calls/refuse.h"
#include "daemon/durability/backups.h"
#include "daemon/feeds/feed.h"
#include "daemon/log.h"
#include "daemon/loop/mailbox.h"
#include "daemon/loop/serve.h"
#include "daemon/loop/sweep.h"
#include "daemon/net/admission.h"

#define SMALL_REPLY (64 * TD_KIB) /* after a larger one, the next request will be a while */

/* A client that has closed only its sending side is still owed its responses. */
static void note_disconnect(td_connection *connection)
{
    connection->half_closed = true;
    connection->gone = poll(&(struct pollfd){.fd = connection->fd}, 1, 0) > 0;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    td_connection *connection = poll->data;
    if (status < 0) { /* the client left replies unread, but its requests still count */
        connection->hung_up = true;
        connection->gone = true;
        connection->events = 0;
    } else if (events & UV_DISCONNECT) {
        note_disconnect(connection);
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

td_code td_connection_open(td_server *server, int fd, const td_address *at, bool visitor,
                           td_error *err)
{
    td_connection *connection = td_connection_new(server, fd, at, visitor);
    if (!connection) {
        return td_fail_memory(err);
    }
    if (uv_poll_init(&server->loop, &connection->poll, fd) != 0) {
        td_connection_release(connection);
        return td_fail_memory(err);
    }
    connection->poll.data = connection;
    connection->references = TD_CONNECTION_HANDLES;
    td_list_push(&server->connections, &connection->link);
    server->connection_count++;
    if (visitor) {
        td_visit_begin(connection);
    }
    td_connection_touch(connection);
    return TD_OK;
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
        return connection->tls && !td_tls_flush(connection->tls) ? TD_SOCKET_IS_FULL : TD_SENT_ALL;
    }
    connection->outbox.broken |= connection->hung_up;
    if (connection->local && td_outbox_size(&connection->outbox) < SMALL_REPLY) {
        td_spin_on_reply(&connection->server->spin, connection);
    }
    if (connection->mailbox) {
        td_mailbox_deliver(connection);
    }
    return td_outbox_send(&connection->outbox, connection->fd, connection->tls,
                          &connection->progressed);
}

void td_connection_settle(td_connection *connection)
{
    if (connection->storing) {
        watch(connection, 0);
        return;
    }
    if (!journal_has_caught_up(connection)) {
        td_connection_park(connection, &connection->server->disk, INFINITY);
        watch(connection, 0);
        return;
    }
    if (connection->feed) {
        td_feed_confirm(connection->feed);
    }
    td_sending sending = send_responses(connection);
    bool job_may_answer = connection->references > TD_CONNECTION_HANDLES;
    if (connection->finished && sending == TD_SENT_ALL && !job_may_answer) {
        td_connection_close(connection);
        return;
    }
    bool able = td_connection_is_able(connection);
    if (able && (connection->has_backlog || connection->hung_up || connection->inbox.ended ||
                 (connection->tls && td_tls_holds_bytes(connection->tls)))) {
        td_connection_schedule(connection);
    }
    watch(connection, (connection->busy && !connection->half_closed ? UV_DISCONNECT : 0) |
                          (able && !connection->inbox.ended ? UV_READABLE : 0) |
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

static void on_waiter_closed(td_waiter *waiter)
{
    td_connection_release(TD_OWNER(waiter, td_connection, waiter));
}

void td_connection_close(td_connection *connection)
{
    td_server *server = connection->server;
    td_error unseen;
    if (td_feed_describe_refusals(connection, &unseen) != TD_OK) {
        td_log("a client left without hearing that a no-wait write was refused: %s",
               unseen.message);
    }
    connection->closed = true;
    connection->gone = true;
    td_connection_finish(connection);
    td_feed_close(connection->feed);
    connection->feed = NULL;
    td_shared_memory_release(connection->mailbox);
    td_trays_release(connection->trays);
    server->mailbox_owner = server->mailbox_owner == connection ? NULL : server->mailbox_owner;
    td_binding_drop(&connection->binding);
    td_pinned_end_all(&connection->views);
    if (server->durability) {
        td_backup_close(server->durability, connection->id);
    }
    td_visit_end(connection);
    td_connection_end_steps(connection);
    if (connection->large_message_size) {
        td_large_message_end(connection);
    }
    td_connection_forget_descriptors(connection);
    td_spin_on_close(&server->spin, connection);
    td_list_remove(&connection->link);
    td_list_remove(&connection->work_link);
    td_list_remove(&connection->settle_link);
    server->connection_count--;
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    if (connection->tls) {
        td_tls_say_goodbye(connection->tls);
    }
    close(connection->fd);
    td_waiter_close(&connection->waiter, on_waiter_closed);
}

/* A client that has had answers will connect again when it needs to. Any other is told why not. */
void td_connection_dismiss(td_connection *connection)
{
    td_error cause;
    if (td_visitor_promote(connection, &cause) == TD_OK) {
        return;
    }
    if ((!connection->has_asked || connection->refusal_count) &&
        journal_has_caught_up(connection)) {
        td_connection_send_error(connection, NULL, &cause);
        td_connection_send_last(connection);
    }
    td_connection_close(connection);
}
