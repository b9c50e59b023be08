/* A buffer's entry: its definition, and some of its rows. docs/cluster.md has the format. */
#ifndef TD_RELAY_ENTRY_H
#define TD_RELAY_ENTRY_H

#include "relay/relay.h"

/* The name in an entry that tells of a buffer that is gone, so that earlier collectors pass it. */
#define GONE_NAME OWN_PREFIX "gone"

typedef struct excerpt {
    const td_item *info;
    uint64_t lineage, start, end; /* it covers the rows with these numbers */
    const td_value *rows;         /* the last `count` of them */
    int64_t count;
    uint64_t after; /* the end of the entry before it; rows between went at their source */
    bool nameless;  /* its id says nothing of which buffer it is */
} excerpt;

/* The id that a buffer had before any rewind. */
td_str identity_of(const td_item *info);

/* Adds all that calls for an entry when it changes, but for rows: the attrs that cross, the name,
 * and the losses. */
td_code entry_pack_attrs(const td_item *info, td_bytes *packed, td_error *err);

td_code entry_pack(const excerpt *part, td_bytes *batch, td_error *err);

/* Says that a buffer whose rows were asked for is no more. */
td_code entry_pack_gone(const char *name, td_bytes *batch, td_error *err);

/* Takes the first entry from a batch. After a failure nothing is left of the batch. */
td_code entry_read(td_str *batch, td_arena *arena, msgpack_object *entry, td_error *err);

#endif
