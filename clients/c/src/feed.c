/* A feed's life, its locks and its refusals. */
#include "client/feed.h"

#include <errno.h>

#include "base/clock.h"
#include "client/client.h"

void td_feed_init(td_feed *feed, td_client *client)
{
    *feed = (td_feed){0};
    td_link_init(&feed->link, client);
    pthread_mutexattr_t checking; /* an interrupt hook may call back into the client */
    pthread_mutexattr_init(&checking);
    pthread_mutexattr_settype(&checking, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&feed->link_mutex, &checking);
    pthread_mutexattr_destroy(&checking);
}

/* The client is closed, so whoever has the link gives it up within a tick. */
void td_feed_close(td_feed *feed)
{
    if (pthread_mutex_lock(&feed->link_mutex) != 0) {
        feed->fast_max = 0;
        return;
    }
    td_feed_drop_ring(feed);
    td_link_retire(&feed->link);
    pthread_mutex_unlock(&feed->link_mutex);
}

void td_feed_free(td_feed *feed)
{
    td_link_free(&feed->link);
    td_memfd_free(&feed->ring);
    pthread_mutex_destroy(&feed->link_mutex);
}

void td_feed_disown(td_feed *feed)
{
    td_link link = feed->link;
    bool whole = pthread_mutex_trylock(&feed->link_mutex) == 0;
    td_link_close_locked(&link);
    td_memfd_free(&feed->ring);
    td_feed_init(feed, link.client);
    if (whole) { /* else another thread may have left the link's memory torn */
        feed->link = link;
    }
}

td_code td_feed_enter(td_feed *feed, td_wait *wait, td_error *err)
{
    int failure = pthread_mutex_trylock(&feed->link_mutex);
    for (double since = failure ? td_monotonic_time() : 0; failure;) {
        TD_TRY(td_wait_permit(wait, err));
        if (td_wait_cooperates()) { /* so it may be a paused call of this thread that has it */
            TD_TRY(td_wait_for_peer(wait, since, err));
            failure = pthread_mutex_trylock(&feed->link_mutex);
            continue;
        }
        double until = td_unix_time() + TD_TICK_SECONDS;
        struct timespec deadline = {(time_t)until, (long)((until - (double)(time_t)until) * 1e9)};
        failure = pthread_mutex_timedlock(&feed->link_mutex, &deadline);
        if (failure == EDEADLK) {
            return td_fail(err, TD_ERR_CONNECTION,
                           "a signal handler used the client while it waited for the daemon to "
                           "take its no-wait writes");
        }
        if (failure) {
            TD_TRY(td_wait_check(wait, since, err));
        }
    }
    wait->holds_feed = true;
    return TD_OK;
}

/* A writer sets `bell_wanted` and then tries the mutex, and a holder unlocks and then looks at it,
 * so one of them rings. */
static void ring_if_wanted(td_feed *feed)
{
    while (feed->bell_wanted && pthread_mutex_trylock(&feed->link_mutex) == 0) {
        feed->bell_wanted = false;
        bool listening = feed->mode == TD_FEED_SHARED && feed->link.fd >= 0;
        if (listening && !td_link_nudge(&feed->link, "doorbell")) {
            td_feed_hang_up(feed);
        }
        pthread_mutex_unlock(&feed->link_mutex);
    }
}

bool td_feed_try_enter(td_feed *feed)
{
    return pthread_mutex_trylock(&feed->link_mutex) == 0;
}

void td_feed_let_go(td_feed *feed)
{
    pthread_mutex_unlock(&feed->link_mutex);
    ring_if_wanted(feed);
}

void td_feed_leave(td_feed *feed, td_wait *wait)
{
    wait->holds_feed = false;
    td_feed_let_go(feed);
}

void td_feed_ring_bell(td_feed *feed)
{
    feed->bell_wanted = true;
    ring_if_wanted(feed);
}

td_feed_state td_feed_look(td_feed *feed)
{
    td_lock_take(&feed->write_lock);
    const td_ring_header *header = td_feed_header(feed);
    uint64_t tail = header ? header->tail : 0; /* first: the daemon sets `refused` before it */
    td_feed_state state = {feed->head, TD_MAX(feed->confirmed, tail), header && header->refused,
                           header && header->asleep};
    td_lock_give(&feed->write_lock);
    return state;
}

/* A daemon that is awake and has taken every record was alive a moment ago, or else the next
 * second shows it. That spares a steady writer the system call. */
void td_feed_notice_loss(td_feed *feed)
{
    td_feed_state state = td_feed_look(feed);
    if ((state.asleep || state.confirmed < state.head) && td_feed_try_enter(feed)) {
        if (!feed->asked && td_link_hung_up(&feed->link)) {
            td_feed_hang_up(feed);
        }
        td_feed_let_go(feed);
    }
}

void td_feed_defer(td_feed *feed, const td_error *refusal)
{
    int64_t count = td_error_number(refusal, "count");
    td_lock *lock = &feed->link.client->lock;
    td_lock_take(lock);
    feed->more_refusals = feed->has_refusal;
    if (!feed->has_refusal) {
        feed->refusal = *refusal;
        feed->refusal_count = 0;
        feed->has_refusal = true;
    }
    feed->refusal_count += TD_MAX(count, 1);
    td_lock_give(lock);
}

static td_code describe_refusals(const td_feed *feed, td_error *err)
{
    td_error_set(err, feed->refusal.code, "a no-wait write was refused%s: %s",
                 feed->more_refusals ? ", and so were later ones" : "", feed->refusal.message);
    td_error_add_number(err, "count", feed->refusal_count); /* first, so that it stands */
    td_error_datum datum;
    for (size_t at = 0; td_error_next_datum(&feed->refusal, &at, &datum);) {
        if (datum.text) {
            td_error_add_text(err, datum.key, datum.text);
        } else {
            td_error_add_number(err, datum.key, datum.number);
        }
    }
    return err->code;
}

td_code td_feed_report(td_feed *feed, td_error *err)
{
    if (!feed->has_refusal) {
        return TD_OK;
    }
    td_lock *lock = &feed->link.client->lock;
    td_lock_take(lock);
    td_code code =
        atomic_exchange(&feed->has_refusal, false) ? describe_refusals(feed, err) : TD_OK;
    td_lock_give(lock);
    return code;
}

static bool is_settled(td_feed_state state, uint64_t position, bool collect)
{
    return state.confirmed >= position && !(collect && state.refused);
}

static td_code settle(td_feed *feed, bool collect, td_wait *wait, td_error *err)
{
    td_feed_state state = td_feed_look(feed);
    /* A request to collect that was left unanswered has cleared the flag already. */
    if (!collect && is_settled(state, state.head, false)) {
        return TD_OK;
    }
    TD_TRY(td_feed_enter(feed, wait, err));
    td_code code = TD_OK;
    if (!is_settled(td_feed_look(feed), state.head, collect) ||
        (collect && feed->asked && feed->link.fd >= 0)) {
        code = td_feed_confirm(feed, collect, wait, err);
    }
    td_feed_leave(feed, wait);
    return code == TD_ERR_CONNECTION ? td_error_prefix(err, "no-wait writes are unconfirmed")
                                     : code;
}

td_code td_feed_catch_up(td_feed *feed, td_wait *wait, td_error *err)
{
    return settle(feed, false, wait, err);
}

td_code td_feed_collect(td_feed *feed, td_wait *wait, td_error *err)
{
    return settle(feed, true, wait, err);
}

td_code td_feed_flush(td_feed *feed, td_wait *wait, td_error *err)
{
    TD_TRY(td_feed_collect(feed, wait, err));
    return td_feed_report(feed, err);
}
