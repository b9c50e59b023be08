/* Every way in which a call blocks, so that each can be interrupted, and ends at the deadline. */
#ifndef TD_CLIENT_WAIT_H
#define TD_CLIENT_WAIT_H

#include "client/raw.h"

#define TD_TICK_SECONDS 0.1

/* The most to copy between two calls of td_wait_yield. */
#define TD_COPY_STEP (4 * TD_MIB)

/* Lives for one call of the library. */
typedef struct td_wait {
    td_client *client;
    struct td_link *link;  /* if set, the call's requests, which only read, all go on it */
    unsigned forks;        /* the client's count when the call began */
    bool brief;            /* TD_WAIT_BRIEFLY */
    bool nowait;           /* it is a no-wait write, which a full buffer refuses */
    bool holds_feed;       /* so the hook, which may use the client, is put off for a tick */
    bool open_ended;       /* a healthy daemon may hold this answer for any time, so it is probed */
    bool for_others;       /* as td_pause takes it */
    bool expired;          /* the deadline has run out */
    unsigned feed_answers; /* the client's count when it was last looked at */
    double next_tick, next_yield;
    double lost_at;    /* when the daemon went, or 0 */
    double silence;    /* seconds spent waiting since the daemon was last heard */
    double counted_to; /* the moment up to which that is counted, or 0 */
} td_wait;

td_wait td_wait_start(td_client *client, td_patience patience);

/* See td_cooperate. */
bool td_wait_cooperates(void);

/* The daemon has sent or taken some bytes. */
static inline void td_wait_heard(td_wait *wait)
{
    wait->silence = wait->counted_to = 0;
}

/* These fail if the client is closed or its deadline runs out (TD_ERR_CONNECTION), if its hook says
 * so (TD_ERR_INTERRUPTED), or if a brief wait has gone on too long (TD_WOULD_WAIT). */

/* For a wait that began at `since`, after each slice of at most a tick. */
td_code td_wait_check(td_wait *wait, double since, td_error *err);

/* One slice of a wait for the daemon to listen. */
td_code td_wait_sleep(td_wait *wait, double since, double seconds, td_error *err);

/* One slice of a wait for another thread, or for a call that is paused. */
td_code td_wait_for_peer(td_wait *wait, double since, td_error *err);

/* Between the steps of long work, lets a thread that cooperates do its other work. */
td_code td_wait_yield(td_wait *wait, td_error *err);

/* One slice of a wait for `fd` to have something to read. */
td_code td_wait_slice(td_wait *wait, double since, int fd, td_error *err);

/* Until poll reports anything. After `limit` seconds, fails with TD_ERR_CONNECTION. */
td_code td_wait_ready(td_wait *wait, int fd, short events, double limit, td_error *err);

/* Fails a brief wait, which began at `since`, for a daemon that is not listening. */
td_code td_wait_give_up(td_wait *wait, double since, td_error *err);

/* Fails a brief wait while the daemon is known to be stuck, as client/stall.h tells. */
td_code td_wait_permit(td_wait *wait, td_error *err);

/* Whether a failure is that of a connection, so that another may do better. */
static inline bool td_is_loss(td_code code, const td_wait *wait)
{
    return code == TD_ERR_CONNECTION && !wait->expired;
}

/* Whether it is the caller who stopped waiting, so that the connection is still good. */
static inline bool td_gave_up(td_code code, const td_wait *wait)
{
    return code == TD_ERR_INTERRUPTED || (code == TD_ERR_CONNECTION && wait->expired) ||
           (code == TD_WOULD_WAIT && wait->brief);
}

/* A no-wait write that goes as a request has a timeout of 0, which only a full buffer passes. */
static inline td_code td_nowait_refusal(td_error *refusal)
{
    return refusal->code = refusal->code == TD_ERR_TIMEOUT ? TD_ERR_FULL : refusal->code;
}

/* Adds to an error, in words and in its data, that a write may or may not be applied. */
td_code td_outcome_unknown(td_error *err);

#endif
