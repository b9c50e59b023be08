/* The one way to wait. A waiter is parked on a condition until that reaches the level that it
 * needs, or until its deadline. Waiters resume in order of arrival. */
#ifndef TD_DAEMON_WAITER_H
#define TD_DAEMON_WAITER_H

#include <uv.h>

#include "base/list.h"

typedef struct td_condition td_condition;
typedef struct td_waiter td_waiter;
typedef void td_waiter_hook(td_waiter *waiter);

struct td_condition {
    td_list waiters;
    td_list signal_link;
    int64_t least; /* no waiter needs less, so a signal below it costs nothing more */
    bool being_served;

    /* Optional. The first gives the level; without it, a signal resumes every waiter. The second
     * follows the last waiter's leaving, and may free the condition. */
    int64_t (*measure)(const td_condition *condition);
    void (*on_empty)(td_condition *condition);
};

struct td_waiter {
    td_list link;
    td_condition *condition; /* NULL unless it is parked */
    int64_t level;
    td_waiter_hook *resume; /* parks it again, or makes it leave; no other waiter may leave */
    td_waiter_hook *expire, *release;
    uv_timer_t timer; /* in use if its loop is set */
};

void td_condition_init(td_condition *condition);

/* Only adds it to the list, so it may be called in the middle of a change. */
static inline void td_condition_signal(td_condition *condition, td_list *signalled)
{
    if (!td_list_empty(&condition->waiters) && td_list_empty(&condition->signal_link)) {
        td_list_push(signalled, &condition->signal_link);
    }
}

/* Resumes the waiters that are satisfied, until no condition is signalled. */
void td_conditions_serve(td_list *signalled);

void td_waiter_init(td_waiter *waiter, td_waiter_hook *resume, td_waiter_hook *expire);

/* One that is on this condition already keeps its place. */
void td_waiter_park(td_waiter *waiter, td_condition *condition, int64_t level);

/* It lasts from one condition to the next, and never comes early. INFINITY sets none. */
void td_waiter_set_deadline(td_waiter *waiter, uv_loop_t *loop, double seconds);

/* Keeps the deadline. */
void td_waiter_unpark(td_waiter *waiter);

/* Ends both the parking and the deadline. */
void td_waiter_leave(td_waiter *waiter);

/* Leaves for good. `release` is called, now or later, once its memory may go. */
void td_waiter_close(td_waiter *waiter, td_waiter_hook *release);

#endif
