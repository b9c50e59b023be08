#include "daemon/waits/waiter.h"

#include <math.h>

#include "base/macros.h"

#define LONGEST_DEADLINE 1e12 /* seconds; longer is as good as none, and would overflow */

void td_condition_init(td_condition *condition)
{
    *condition = (td_condition){.least = INT64_MAX};
    td_list_init(&condition->waiters);
    td_list_init(&condition->signal_link);
}

static void note_if_empty(td_condition *condition)
{
    if (td_list_empty(&condition->waiters) && !condition->being_served) {
        td_list_remove(&condition->signal_link);
        condition->least = INT64_MAX;
        if (condition->on_empty) {
            condition->on_empty(condition);
        }
    }
}

static int64_t level_of(const td_condition *condition)
{
    return condition->measure ? condition->measure(condition) : INT64_MAX;
}

/* A waiter may use up what it waited for, so the level is read again after each. */
static void serve(td_condition *condition)
{
    int64_t level = level_of(condition), least = condition->least;
    condition->least = INT64_MAX;
    condition->being_served = true;
    TD_LIST_FOREACH (link, &condition->waiters) {
        td_waiter *waiter = TD_OWNER(link, td_waiter, link);
        if (level < least) {
            condition->least = TD_MIN(condition->least, least);
            break;
        }
        if (level < waiter->level) {
            condition->least = TD_MIN(condition->least, waiter->level);
        } else {
            waiter->resume(waiter);
            level = level_of(condition);
        }
    }
    condition->being_served = false;
    note_if_empty(condition);
}

void td_conditions_serve(td_list *signalled)
{
    for (td_list *link = NULL; (link = td_list_pop(signalled));) {
        serve(TD_OWNER(link, td_condition, signal_link));
    }
}

void td_waiter_init(td_waiter *waiter, td_waiter_hook *resume, td_waiter_hook *expire)
{
    *waiter = (td_waiter){.resume = resume, .expire = expire, .timer.data = waiter};
    td_list_init(&waiter->link);
}

void td_waiter_unpark(td_waiter *waiter)
{
    td_condition *condition = waiter->condition;
    if (condition) {
        waiter->condition = NULL;
        td_list_remove(&waiter->link);
        note_if_empty(condition);
    }
}

void td_waiter_park(td_waiter *waiter, td_condition *condition, int64_t level)
{
    if (waiter->condition != condition) {
        td_waiter_unpark(waiter);
        waiter->condition = condition;
        td_list_push(&condition->waiters, &waiter->link);
    }
    waiter->level = level;
    condition->least = TD_MIN(condition->least, level);
}

static void on_deadline(uv_timer_t *timer)
{
    td_waiter *waiter = timer->data;
    waiter->expire(waiter);
}

void td_waiter_set_deadline(td_waiter *waiter, uv_loop_t *loop, double seconds)
{
    if (seconds >= LONGEST_DEADLINE) {
        return;
    }
    if (!waiter->timer.loop) {
        uv_timer_init(loop, &waiter->timer);
    }
    uv_update_time(loop);
    /* The loop's clock is cut to milliseconds, hence the extra one. */
    uv_timer_start(&waiter->timer, on_deadline, (uint64_t)ceil(seconds * 1000) + 1, 0);
}

void td_waiter_leave(td_waiter *waiter)
{
    td_waiter_unpark(waiter);
    if (waiter->timer.loop) {
        uv_timer_stop(&waiter->timer);
    }
}

static void on_closed(uv_handle_t *timer)
{
    td_waiter *waiter = timer->data;
    waiter->release(waiter);
}

void td_waiter_close(td_waiter *waiter, td_waiter_hook *release)
{
    td_waiter_unpark(waiter);
    waiter->release = release;
    if (waiter->timer.loop) {
        uv_close((uv_handle_t *)&waiter->timer, on_closed);
    } else {
        release(waiter);
    }
}
