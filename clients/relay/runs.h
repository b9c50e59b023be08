/* Run attrs, in both directions. They replace each other, so a repeat does no harm. */
#ifndef TD_RELAY_RUNS_H
#define TD_RELAY_RUNS_H

#include "relay/names.h"
#include "relay/relay.h"

/* Adds an entry for each run whose attrs or keys differ from the hash that `sent` has for it. */
td_code runs_take(td_client *client, const char *pattern, names *sent, td_bytes *batch,
                  td_error *err);

/* Stores such an entry, if the pattern wants it. `prefix` goes before the run's name. */
td_code runs_store(td_client *client, const char *pattern, const char *prefix, const td_item *entry,
                   td_error *err);

#endif
