/* A connection's stream of no-wait writes, in a shared ring or sent on the socket. */
#ifndef TD_DAEMON_FEED_H
#define TD_DAEMON_FEED_H

#include "daemon/feeds/shared_memory.h"
#include "protocol/ring.h"

/* How much is copied out and applied at a time. */
#define TD_FEED_BATCH_SIZE (2 * TD_RECORD_MAX)

typedef struct td_feed {
    td_connection *connection;
    td_claim claim;
    uint64_t position, goal; /* applied so far, and to be applied before the next request */

    td_shared_memory *ring; /* or else: */
    td_bytes sent;          /* the records up to `sent_end` that have not been applied */
    uint64_t sent_end;

    bool reported; /* a response holds its refusals, but may not have arrived */

    td_list polled_link;
    uint64_t last_used_ms;
} td_feed;

td_code td_feed_open(td_connection *connection, uint64_t writer, bool with_ring, td_error *err);

/* NULL is harmless. */
void td_feed_close(td_feed *feed);

/* Takes the records of a `feed` message. */
td_code td_feed_receive(td_feed *feed, uint64_t position, td_str records, td_error *err);

/* The client rang: its ring is polled again. */
void td_feed_wake(td_feed *feed);

/* Aims for all that has been written by now. */
td_code td_feed_set_goal(td_feed *feed, td_error *err);

typedef enum td_feed_progress {
    TD_FEED_CAUGHT_UP,
    TD_FEED_OUT_OF_TIME,
    TD_FEED_AWAITS_DISK,
} td_feed_progress;

/* Applies records until the goal or the monotonic deadline. It fails only for a damaged feed. */
td_code td_feed_apply(td_feed *feed, double deadline, td_feed_progress *progress, td_error *err);

/* For a connection that ends now: applies what it can. NULL is harmless. */
void td_feed_apply_all(td_feed *feed);

/* The refusals that no flush has reported. `feed` may be NULL. */
td_refusals td_feed_refusals(const td_feed *feed);

/* The client has gone on, so it has heard of what was reported. Until then the refusals stay with
 * the writer, and a lost response does not lose them. */
void td_feed_forget_reported(td_feed *feed);

/* What has been applied is in the journal, so its space in the ring is free. */
void td_feed_confirm(td_feed *feed);

#endif
