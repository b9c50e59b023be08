#include "daemon/calls/waiter.h"

#include <math.h>

#define LONGEST_TIMEOUT 1e12 /* seconds; longer is as good as none, and would overflow */
#define MOST_PER_CONNECTION (4 * TD_MIB) /* waits fill no outbox, so nothing else stops a flood */

static td_code fail_timeout(double timeout, td_error *err)
{
    return td_fail(err, TD_ERR_TIMEOUT, "nothing came within %g seconds", timeout);
}

static void on_timeout(uv_timer_t *timer)
{
    td_waiter *waiter = timer->data;
    td_error err;
    fail_timeout(waiter->timeout, &err);
    waiter->give_up(waiter, &err);
}

td_code td_waiter_new(td_call *call, size_t size, void (*give_up)(td_waiter *, const td_error *),
                      td_waiter **waiter, td_error *err)
{
    double timeout = td_option_number(&call->options, TD_OPT_TIMEOUT, INFINITY);
    if (timeout == 0) {
        return fail_timeout(timeout, err);
    }
    if (call->connection->waiters_size + size > MOST_PER_CONNECTION) {
        return td_fail(err, TD_ERR_LIMIT,
                       "the waiting requests of one connection may hold at most %zu bytes",
                       (size_t)MOST_PER_CONNECTION);
    }
    td_waiter *made = *waiter = td_alloc_zeroed(&call->server->held, size);
    if (!made) {
        return td_fail_memory(err);
    }
    *made = (td_waiter){.connection = call->connection,
                        .id = call->id,
                        .timeout = timeout,
                        .size = size,
                        .give_up = give_up};
    td_list_push(&call->connection->waiters, &made->connection_link);
    call->connection->waiters_size += size;
    if (timeout < LONGEST_TIMEOUT) {
        uv_update_time(&call->server->loop);
        uv_timer_init(&call->server->loop, &made->timer);
        made->timer.data = made;
        /* The loop's clock is cut to milliseconds, and a wait must not end early. */
        uv_timer_start(&made->timer, on_timeout, (uint64_t)ceil(timeout * 1000) + 1, 0);
    }
    return TD_OK;
}

static void on_timer_closed(uv_handle_t *timer)
{
    td_server *server = timer->loop->data;
    td_waiter *waiter = timer->data;
    td_free(&server->held, waiter, waiter->size);
}

void td_waiter_free(td_waiter *waiter)
{
    td_list_remove(&waiter->connection_link);
    waiter->connection->waiters_size -= waiter->size;
    if (waiter->timer.loop) {
        uv_close((uv_handle_t *)&waiter->timer, on_timer_closed);
    } else {
        td_free(&waiter->connection->server->held, waiter, waiter->size);
    }
}

void td_waiters_cancel(td_connection *connection)
{
    for (td_list *link = NULL; (link = td_list_pop(&connection->waiters));) {
        td_waiter *waiter = TD_OWNER(link, td_waiter, connection_link);
        td_error err;
        td_error_set(&err, TD_ERR_TIMEOUT, "the wait ended because its connection closed");
        waiter->give_up(waiter, &err);
    }
}

bool td_waiter_withdraw(td_connection *connection, int64_t id)
{
    TD_LIST_FOREACH (link, &connection->waiters) {
        td_waiter *waiter = TD_OWNER(link, td_waiter, connection_link);
        if (waiter->id == id) {
            td_error err;
            td_error_set(&err, TD_ERR_TIMEOUT, "the wait was cancelled");
            td_error_add_number(&err, "cancelled", 1);
            waiter->give_up(waiter, &err);
            return true;
        }
    }
    return false;
}
