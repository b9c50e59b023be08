/* An entry that the collector has to store, and the writes that store it. */
#ifndef TD_RELAY_ARRIVAL_H
#define TD_RELAY_ARRIVAL_H

#include "relay/sink.h"

typedef struct arrival {
    sink *sink;
    td_client *client;
    td_arena *arena;
    const char *host;
    char prefix[LABEL_MAX + 2], host_key[LABEL_MAX + 2];
    const td_item *entry;
    char name[TARGET_SIZE];
    spot message, earlier; /* this entry's, and the last that wrote to the buffer */
    uint64_t lineage, end;
    int64_t count;             /* of the entry's rows, this many at the end are new */
    int64_t stored, abandoned; /* of those */
} arrival;

static inline const td_item *field(const arrival *a, const char *key)
{
    return td_item_get(a->entry, key);
}

/* Writes the new rows with their places. After a refusal the places have still moved on, so that
 * the rows are counted once, unless the sink is direct. `stored` says how many rows went in all the
 * same. */
td_code arrival_write(arrival *a, td_error *err);

#endif
