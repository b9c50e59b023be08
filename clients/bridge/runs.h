/* Run attrs, in both directions. They replace each other, so a repeat does no harm. */
#ifndef TD_BRIDGE_RUNS_H
#define TD_BRIDGE_RUNS_H

#include "bridge/bridge.h"
#include "bridge/names.h"

/* Adds an entry for each run whose attrs or keys differ from the hash that `sent` has for it. */
td_code runs_take(bridge *self, names *sent, td_bytes *batch, td_error *err);

/* Stores such an entry, if the pattern wants it. `prefix` goes before the run's name. */
td_code runs_store(bridge *self, const char *prefix, const td_item *entry, td_error *err);

#endif
