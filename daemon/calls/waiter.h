/* A request that has stepped aside, and ends early if its time passes or its connection closes. */
#ifndef TD_DAEMON_WAITER_H
#define TD_DAEMON_WAITER_H

#include "daemon/calls/call.h"

typedef struct td_waiter {
    td_connection *connection;
    uint32_t id;
    td_list connection_link;
    uv_timer_t timer; /* in use if its loop is set */
    double timeout;
    size_t size;
    /* Answers it with this error, takes it out of whatever it waits in, and frees it. */
    void (*give_up)(struct td_waiter *waiter, const td_error *error);
} td_waiter;

/* Allocates `size` zeroed bytes that start with a td_waiter, and starts the call's `timeout`. One
 * of 0 is a `timeout` error. */
td_code td_waiter_new(td_call *call, size_t size, void (*give_up)(td_waiter *, const td_error *),
                      td_waiter **waiter, td_error *err);
void td_waiter_free(td_waiter *waiter);

bool td_waiter_withdraw(td_connection *connection, int64_t id);
void td_waiters_cancel(td_connection *connection);

#endif
