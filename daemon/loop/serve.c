/* A connection's receiving side: its feed's records and its messages, in the order sent. */
#include "daemon/loop/serve.h"

#include <stdlib.h>

#include "base/clock.h"
#include "daemon/calls/call.h"
#include "daemon/calls/jobs.h"
#include "daemon/calls/put_off.h"
#include "daemon/calls/refuse.h"
#include "daemon/calls/timing.h"
#include "daemon/feeds/feed.h"
#include "daemon/net/admission.h"

#define SLOW_TO_FREE (2 * TD_MIB)
#define SHARE_SECONDS 300e-6
#define WRITES_PER_CLOCK 32 /* small writes take too little time to time each */

/* Applies the records that were written before the current message, or before now if there is no
 * message. Returns whether they all have been. */
static bool catch_up(td_connection *connection, double deadline)
{
    td_error err;
    if (connection->feed->reported && connection->inbox.scanner.complete) {
        td_feed_forget_reported(connection->feed);
    }
    uint64_t before = connection->feed->position;
    /* A goal that kept moving would let one thread's records starve another's request. */
    bool keep_goal = connection->goal_is_for_message;
    connection->goal_is_for_message = connection->inbox.scanner.complete;
    if ((!keep_goal && td_feed_set_goal(connection->feed, &err) != TD_OK) ||
        td_feed_apply(connection->feed, deadline, &err) != TD_OK) {
        td_connection_fail(connection, NULL, &err);
        return false;
    }
    connection->received_size += connection->feed->ring ? connection->feed->position - before : 0;
    return connection->feed->position >= connection->feed->goal;
}

static void refuse_skipped(td_connection *connection)
{
    const td_inbox *inbox = &connection->inbox;
    td_error err;
    const td_budget *memory = &connection->server->memory;
    td_error_set_shortage(&err, (td_shortage){inbox->scanner.size, memory->used, memory->limit,
                                              connection->server->held.headroom});
    td_error_prefix(&err, "a message of %zu bytes does not fit in max_memory", inbox->scanner.size);
    td_call_refuse(connection, &inbox->skipped, &err);
}

static void fail_on_bad_bytes(td_connection *connection, const td_error *err)
{
    const td_inbox *inbox = &connection->inbox;
    td_message head = inbox->skipped;
    td_str rest = td_inbox_rest(inbox);
    bool known = inbox->skipping || td_message_peek(rest.data, rest.size, &head);
    td_connection_fail(connection, known && head.has_id ? &head.id : NULL, err);
}

/* A peer without TLS is told so in the clear, which is all that it can read. */
static void after_tls_read(td_connection *connection)
{
    connection->readable = td_tls_holds_bytes(connection->tls);
    if (td_tls_peer_is_plain(connection->tls)) {
        td_tls_free(connection->tls);
        connection->tls = NULL;
        td_error err;
        td_error_set(&err, TD_ERR_DENIED,
                     "this port speaks only TLS; connect with tls://HOST:PORT");
        td_connection_fail(connection, NULL, &err);
    }
}

static void read_more(td_connection *connection)
{
    td_server *server = connection->server;
    bool with_descriptors = connection->local && !td_connection_is_visitor(connection);
    /* A feed's message that is skipped loses many writes, so it may go further. */
    td_budget *share = connection->feed && connection->inbox.scanner.least <= TD_FEED_BATCH_SIZE
                           ? &server->admitted
                           : &server->held;
    if (td_put_off_reading(connection, share)) {
        return;
    }
    connection->readable = false;
    connection->progressed |=
        td_inbox_read(&connection->inbox, connection->fd, connection->tls, with_descriptors, share);
    if (connection->tls) {
        after_tls_read(connection);
    }
}

/* Freeing a large message would hold the loop for longer than any of its steps did. */
static void end_steps(td_connection *connection)
{
    td_bytes message;
    td_connection_end_steps(connection);
    if (connection->inbox.bytes.capacity >= SLOW_TO_FREE &&
        td_inbox_take_message(&connection->inbox, &message)) {
        td_disown(message.budget, message.capacity);
        td_jobs_dispose(connection->server, free, message.data, message.capacity);
    }
}

/* Returns whether the connection has run out of work, rather than of time or ability. */
static bool work(td_connection *connection)
{
    td_server *server = connection->server;
    td_inbox *inbox = &connection->inbox;
    const td_limits *limits = &server->config->limits;
    server->now = td_unix_time();
    double start = td_monotonic_time(), deadline = start + SHARE_SECONDS;
    td_timing_begin_turn(server, start);
    bool may_read = true;
    for (unsigned effort = 0; td_connection_is_able(connection) && !server->stopping;) {
        td_error err;
        td_code scanned = td_inbox_scan(inbox, &err);
        if (scanned == TD_OK && !inbox->scanner.complete && may_read && !inbox->ended &&
            (connection->readable || connection->hung_up)) {
            may_read = false;
            read_more(connection);
            continue;
        }
        if (scanned != TD_OK) {
            td_feed_apply_all(connection->feed);
            fail_on_bad_bytes(connection, &err);
            break;
        }
        if (connection->feed && !catch_up(connection, deadline)) {
            break;
        }
        if (!inbox->scanner.complete) {
            return true;
        }
        td_call_outcome outcome = TD_CALL_WAS_QUICK;
        if (inbox->skipping) {
            refuse_skipped(connection);
        } else {
            outcome = td_call_dispatch(connection, td_inbox_rest(inbox).data, &inbox->scanner);
        }
        if (outcome == TD_CALL_COMES_AGAIN) {
            break;
        }
        connection->goal_is_for_message = false;
        connection->awaits_feeds_until = 0;
        if (TD_UNLIKELY(connection->steps)) {
            end_steps(connection);
        }
        if (TD_UNLIKELY(connection->large_message_size)) {
            td_large_message_end(connection);
        }
        td_inbox_next(inbox, connection->trusted ? limits->max_message : inbox->scanner.max_size);
        effort += outcome == TD_CALL_WAS_QUICK ? 1 : WRITES_PER_CLOCK;
        if (effort >= WRITES_PER_CLOCK && inbox->start < inbox->bytes.size) {
            effort = 0;
            if (td_monotonic_time() > deadline) {
                break;
            }
        }
    }
    return false;
}

void td_connection_serve(td_connection *connection)
{
    if (TD_UNLIKELY(connection->server->stopping && connection->has_answers)) {
        td_feed_apply_all(connection->feed);
    }
    td_server *server = connection->server;
    uint64_t before = server->request_count;
    bool done = work(connection);
    if (server->request_count != before) {
        connection->request_count += server->request_count - before;
        connection->last_served = server->now;
    }
    connection->has_backlog = !done;
    if (done && connection->inbox.ended) {
        td_connection_finish(connection);
    }
    td_connection_touch(connection);
}
