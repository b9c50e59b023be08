/* How many rows of each buffer NATS has not confirmed, when the forwarder last looked. Bookmarks go
 * with their buffer, so this alone can tell what a deletion took. */
#ifndef TD_BRIDGE_BACKLOG_H
#define TD_BRIDGE_BACKLOG_H

#include "bridge/bridge.h"

typedef struct sighting {
    bool gone;     /* what had this name before was deleted, or emptied by a restart */
    uint64_t left; /* rows that no batch has had */
    /* Rows between its bookmarks: those just put in the batch, and those that were there before. */
    uint64_t taken, unconfirmed;
} sighting;

/* Reports the rows that went, if any did, and notes those that are there now. */
td_code backlog_update(bridge *self, td_str name, const sighting *now, td_error *err);

/* Call it as the batch is dropped, with the names that were in it. */
void backlog_settle(bridge *self, const names *in_batch, bool confirmed);

#endif
