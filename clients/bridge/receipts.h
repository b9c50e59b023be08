/* What a forwarder makes of its collectors' receipts (senders.h).
 *
 * It numbers its batches, and keeps none. When a collector has missed one, it holds a roll call:
 * every run's entry goes again, and an entry for every buffer, which shows where its rows end. The
 * collector then names its holes, and those rows are read again from the daemon. While nothing else
 * is sent, a beat now and then shows the number of the last batch. */
#ifndef TD_BRIDGE_RECEIPTS_H
#define TD_BRIDGE_RECEIPTS_H

#include "bridge/bridge.h"
#include "bridge/parts.h"

/* The numbers of a name that is asked for. */
enum {
    ASKED_LINEAGE,
    ASKED_START, /* the lowest that any collector lacks */
};

typedef struct receipts {
    bridge *bridge;
    stamp stamp;        /* of the last batch */
    uint64_t called_at; /* the batch with which the last roll call began */
    uint64_t asked_at;  /* likewise, the last answer to a hole */
    bool call_is_due;
    names asked;
    names content; /* collectors with nothing to ask, and the last batch of each */
    double beat_due, beat_pause;
} receipts;

/* Free it even if this fails. It must not move. */
bool receipts_init(receipts *self, bridge *owner);
void receipts_free(receipts *self);

/* Takes those that have come, between batches. The caller sees to `call_is_due` and `asked`. */
td_code receipts_read(receipts *self, double wait_seconds, td_error *err);

/* Gives the next batch its number. */
void receipts_count_batch(receipts *self);

/* Sends a beat if one is due. They get rarer, unless `eager`. */
void receipts_beat(receipts *self, bool eager);

/* How many collectors have everything that has been sent. */
int64_t receipts_in_full(const receipts *self);

#endif
