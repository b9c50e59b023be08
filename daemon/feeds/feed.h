/* A connection's stream of no-wait writes, in a shared ring or sent on the socket. */
#ifndef TD_DAEMON_FEED_H
#define TD_DAEMON_FEED_H

#include "daemon/net/connection.h"
#include "daemon/net/shared_memory.h"
#include "protocol/ring.h"

/* How much is copied out and applied at a time. */
#define TD_FEED_BATCH_SIZE (2 * TD_RECORD_MAX)

typedef struct td_feed_reader {
    td_connection *connection;
    td_binding binding;
    uint64_t position, goal; /* applied so far, and to be applied before the next request */
    uint64_t awaited;        /* by another connection's call; see order.h */

    td_shared_memory *ring; /* or else: */
    td_bytes sent;          /* the records up to `sent_end` that have not been applied */
    uint64_t sent_end;

    bool reported; /* a response holds its refusals, but may not have arrived */

    td_list polled_link;
    uint64_t last_used_ms;
} td_feed_reader;

td_code td_feed_open(td_connection *connection, uint64_t writer, bool with_ring, td_error *err);

/* NULL is harmless. */
void td_feed_close(td_feed_reader *feed);

/* Takes the records of a `feed` message, unless it parks the connection. */
td_code td_feed_receive(td_feed_reader *feed, uint64_t position, td_str records, td_error *err);

/* The client rang: its ring is polled again. */
void td_feed_wake(td_feed_reader *feed);

/* The end of all that has been written by now. */
uint64_t td_feed_head(const td_feed_reader *feed);

/* Aims for all that has been written by now. */
td_code td_feed_set_goal(td_feed_reader *feed, td_error *err);

/* Applies records until the goal, the monotonic deadline, or one that parks the connection. It
 * fails only for a damaged feed. */
td_code td_feed_apply(td_feed_reader *feed, double deadline, td_error *err);

/* For a connection that ends now: applies what it can. NULL is harmless. */
void td_feed_apply_all(td_feed_reader *feed);

/* Fails with the first refusal that no flush has reported, of the connection or of its feed. */
td_code td_feed_describe_refusals(const td_connection *connection, td_error *err);

/* The client has gone on, so it has heard of what was reported. Until then the refusals stay with
 * the writer, and a lost response does not lose them. */
void td_feed_forget_reported(td_feed_reader *feed);

/* What has been applied is in the journal, so its space in the ring is free. */
void td_feed_confirm(td_feed_reader *feed);

#endif
