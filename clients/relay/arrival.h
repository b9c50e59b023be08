/* An entry that the collector has to store, and the writes that store it. */
#ifndef TD_RELAY_ARRIVAL_H
#define TD_RELAY_ARRIVAL_H

#include "base/name.h"
#include "relay/relay.h"

#define TARGET_SIZE (LABEL_MAX + TD_NAME_MAX + 2)

typedef struct arrival {
    td_client *client;
    td_arena *arena;
    const char *host;
    char prefix[LABEL_MAX + 2], host_key[LABEL_MAX + 2];
    const td_item *entry;
    char name[TARGET_SIZE];
    spot message, earlier; /* this entry's, and the last that wrote to the buffer */
    uint64_t lineage, end;
    int64_t count;  /* of the entry's rows, this many at the end are new */
    int64_t stored; /* of those */
} arrival;

static inline const td_item *field(const arrival *a, const char *key)
{
    return td_item_get(a->entry, key);
}

/* Writes the new rows with their places. After a refusal the places have still moved on, so that
 * the rows are counted once, and `stored` says how many rows went in all the same. */
td_code arrival_write(arrival *a, td_error *err);

#endif
