#include "daemon/calls/waiting.h"

#include <math.h>

#include "daemon/calls/lines.h"

#define MOST_PER_CONNECTION (4 * TD_MIB) /* waits fill no outbox, so nothing else stops a flood */

static td_code fail_timeout(double timeout, bool for_room, td_error *err)
{
    return td_fail(err, TD_ERR_TIMEOUT, "%s came within %g seconds",
                   for_room ? "no room" : "nothing", timeout);
}

static void expire(td_waiter *waiter)
{
    td_waiting_call *waiting = (td_waiting_call *)waiter;
    td_error cause;
    fail_timeout(waiting->timeout, waiting->for_room, &cause);
    waiting->give_up(waiting, &cause);
}

td_code td_waiting_call_new(td_call *call, size_t size, td_give_up *give_up,
                            td_waiting_call **waiting, td_error *err)
{
    td_connection *connection = call->connection;
    double timeout = td_option_number(&call->options, TD_OPT_TIMEOUT, INFINITY);
    bool for_room = call->method->flags & TD_STORES_ROWS;
    if (timeout == 0) {
        return fail_timeout(timeout, for_room, err);
    }
    /* A write of any size can wait, as the one that passes the limit. */
    if (connection->waiting_size + (for_room ? 0 : size) > MOST_PER_CONNECTION) {
        return td_fail_limit(err, "waits", MOST_PER_CONNECTION, connection->waiting_size + size,
                             "the waiting requests of one connection may hold at most %zu bytes",
                             (size_t)MOST_PER_CONNECTION);
    }
    td_waiting_call *made = *waiting = td_alloc_zeroed(&call->server->held, size);
    if (!made) {
        return td_fail_memory(err);
    }
    *made = (td_waiting_call){.server = call->server,
                              .connection = connection,
                              .id = call->id,
                              .method = call->method,
                              .since = call->server->now,
                              .timeout = timeout,
                              .for_room = for_room,
                              .size = size,
                              .give_up = give_up};
    td_waiter_init(&made->waiter, NULL, expire);
    td_waiter_set_deadline(&made->waiter, &call->server->loop, timeout);
    td_list_push(&connection->waiting_calls, &made->connection_link);
    connection->waiting_size += size;
    return TD_OK;
}

static void release(td_waiter *waiter)
{
    td_waiting_call *waiting = (td_waiting_call *)waiter;
    td_free(&waiting->server->held, waiting, waiting->size);
}

void td_waiting_call_free(td_waiting_call *waiting)
{
    td_list_remove(&waiting->connection_link);
    waiting->connection->waiting_size -= waiting->size;
    td_waiter_close(&waiting->waiter, release);
}

/* A client that gets no error data would take a stop for its own timeout. It sees its connection
 * close instead, and asks the next daemon. */
void td_wait_send_error(td_connection *connection, uint32_t id, const td_error *error)
{
    if (connection->error_form == TD_ERROR_WITH_DATA || td_error_number(error, "stopping") < 0) {
        td_connection_send_error(connection, &id, error);
    }
}

static td_code blame(td_str name, td_error *err)
{
    return name.data ? td_error_prefix(err, "\"%.*s\"", TD_STR_ARG(name)) : err->code;
}

static void free_retry(td_retry *retry)
{
    td_line_leave(retry);
    td_waiting_call_free(&retry->waiting);
}

static void give_up_retry(td_waiting_call *waiting, const td_error *cause)
{
    td_error error = *cause;
    blame(((td_retry *)waiting)->name, &error);
    td_wait_send_error(waiting->connection, waiting->id, &error);
    free_retry((td_retry *)waiting);
}

static void try_again(td_waiter *waiter)
{
    td_retry *retry = (td_retry *)waiter;
    if (!td_call_retry(retry->waiting.connection, retry->waiting.id, retry->message, retry)) {
        free_retry(retry);
    }
}

static td_code make_retry(td_call *call, td_error *err)
{
    td_str name = {0};
    if (call->method->arguments[0].type == TD_AS_NAME) {
        name = call->arguments[0].text;
    }
    td_waiting_call *waiting = NULL;
    if (td_waiting_call_new(call, sizeof(td_retry) + call->bytes.size, give_up_retry, &waiting,
                            err)) {
        return blame(name, err);
    }
    td_retry *retry = call->retry = (td_retry *)waiting;
    waiting->waiter.resume = try_again;
    retry->message =
        (td_str){memcpy(retry->bytes, call->bytes.data, call->bytes.size), call->bytes.size};
    retry->name = waiting->subject = td_call_keep(call, name);
    return TD_OK;
}

td_str td_call_keep(const td_call *call, td_str text)
{
    return (td_str){text.data ? call->retry->bytes + (text.data - call->bytes.data) : NULL,
                    text.size};
}

td_code td_call_step_aside(td_call *call, td_error *err)
{
    TD_TRY(call->retry ? TD_OK : make_retry(call, err));
    call->state = TD_CALL_WAITING;
    return TD_OK;
}

td_code td_call_wait(td_call *call, td_condition *condition, int64_t level, td_error *err)
{
    TD_TRY(td_call_step_aside(call, err));
    td_waiter_park(&call->retry->waiting.waiter, condition, level);
    return TD_OK;
}

void td_call_hold_back(td_call *call, td_condition *condition, double seconds)
{
    td_connection_park(call->connection, condition, seconds);
    call->state = TD_CALL_HELD_BACK;
}

void td_call_wait_for_disk(td_call *call)
{
    if (call->retry) {
        td_waiter_park(&call->retry->waiting.waiter, &call->server->disk, 0);
        call->state = TD_CALL_WAITING;
    } else {
        td_call_hold_back(call, &call->server->disk, INFINITY);
    }
}

td_code td_call_check_not_gone(const td_call *call, td_error *err)
{
    return call->retry && call->retry->gone
               ? td_fail(err, TD_ERR_NOT_FOUND, "\"%.*s\" was deleted or rewound during the wait",
                         TD_STR_ARG(call->retry->name))
               : TD_OK;
}

bool td_waiting_call_cancel(td_connection *connection, int64_t id)
{
    TD_LIST_FOREACH (link, &connection->waiting_calls) {
        td_waiting_call *waiting = TD_OWNER(link, td_waiting_call, connection_link);
        if (waiting->id == id) {
            td_error cause;
            td_error_set(&cause, TD_ERR_TIMEOUT, "the wait was cancelled");
            td_error_add_number(&cause, "cancelled", 1);
            waiting->give_up(waiting, &cause);
            return true;
        }
    }
    return false;
}

/* One that gives up may take others with it, as a party does its round. */
void td_waiting_calls_give_up(td_connection *connection, const td_error *cause)
{
    for (td_list *link = NULL; (link = td_list_pop(&connection->waiting_calls));) {
        td_waiting_call *waiting = TD_OWNER(link, td_waiting_call, connection_link);
        waiting->give_up(waiting, cause);
    }
}

void td_waiting_calls_stop(td_server *server)
{
    td_error cause;
    td_error_set(&cause, TD_ERR_TIMEOUT, "the daemon is stopping, and the wait took nothing");
    td_error_add_number(&cause, "stopping", 1);
    TD_LIST_FOREACH (link, &server->connections) {
        td_waiting_calls_give_up(TD_OWNER(link, td_connection, link), &cause);
    }
}
