/* Runs' entries, in both directions. Each replaces the last, so a repeat does no harm. */
#ifndef TD_RELAY_RUNS_H
#define TD_RELAY_RUNS_H

#include "relay/names.h"
#include "relay/sink.h"

/* Adds the entry of one that `runs` gave. */
td_code runs_pack(const td_item *run, td_bytes *batch, td_error *err);

/* Adds an entry for each run whose attrs, keys or record differ from the hash that `sent` has for
 * it. */
td_code runs_take(td_client *client, const char *pattern, names *sent, td_bytes *batch,
                  td_error *err);

/* Stores such an entry, if the pattern wants it. `prefix` goes before the run's name. */
td_code runs_store(sink *into, const char *host, const char *prefix, const td_item *entry,
                   td_error *err);

#endif
