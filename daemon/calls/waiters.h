/* Requests that wait for the store to change. Each keeps its message, and is carried out again
 * when a name that concerns it is touched. */
#ifndef TD_DAEMON_WAITERS_H
#define TD_DAEMON_WAITERS_H

#include "daemon/calls/waiter.h"

typedef struct td_retry {
    td_waiter waiter;
    td_list link;
    struct td_queue *queue; /* NULL for a watcher, which waits on a pattern */
    td_str message, pattern;
    int64_t position; /* what `tail` fixed on arrival */
    bool gone;        /* the buffer has been deleted or rewound since */
    char bytes[];
} td_retry;

/* Both leave the call waiting, whether it is new or is being tried again. */
td_code td_wait_for_name(td_call *call, td_str name, int64_t position, td_error *err);
td_code td_wait_for_pattern(td_call *call, td_str pattern, td_error *err);

/* The store's on_touch. */
void td_waiters_touch(void *context, td_str name, bool gone);

void td_waiters_wake_queues(td_server *server);

/* After every request, so that a `take` gets just the contributions that it waited for. */
static inline void td_waiters_wake(td_server *server)
{
    if (TD_UNLIKELY(!td_list_empty(&server->woken_queues))) {
        td_waiters_wake_queues(server);
    }
}

/* Once a turn, so that one response covers a whole batch of changes. */
void td_waiters_wake_watchers(td_server *server);

static inline bool td_waiters_any_woken(const td_server *server)
{
    return !td_list_empty(&server->woken_queues) || !td_list_empty(&server->woken_watchers);
}

#endif
