/* One buffer's next rows, from the forwarder's daemon into a batch.
 *
 * Before a batch is published, each of its buffers gets two bookmarks, around the rows taken. The
 * first goes once NATS has the batch. So whoever finds both sends the same rows again, under the
 * same numbers, and the collectors drop them if they came. A rewind moves the bookmarks with the
 * rows, so this holds whatever happens while the forwarder is down. */
#ifndef TD_BRIDGE_SOURCE_H
#define TD_BRIDGE_SOURCE_H

#include "bridge/bridge.h"

typedef struct taken {
    bool any;     /* the batch has an entry for it, so source_confirm must follow */
    bool more;    /* it has rows that were left for later */
    int64_t rows; /* in the entry */
} taken;

typedef struct wish {
    size_t room;
    bool called; /* it gets an entry even if nothing is new */
    /* A collector lacks the rows from `start` on, and they come before any new ones. `start` moves
     * on as they are taken, and `asked` is cleared at their end. */
    bool asked;
    uint64_t lineage, start;
} wish;

/* Adds about `room` bytes at most, but always a whole row. On failure `batch` is as it was. */
td_code source_take(bridge *self, const char *name, wish *wanted, td_bytes *batch, taken *outcome,
                    td_error *err);

/* Takes nothing, but brings the backlog up to date. A new buffer gets a bookmark at its start. */
td_code source_look(bridge *self, const char *name, td_error *err);

/* Notes that NATS has what was taken. */
td_code source_confirm(bridge *self, const char *name, td_error *err);

#endif
