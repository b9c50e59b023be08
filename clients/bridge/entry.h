/* What the forwarder knows of a buffer while it reads it, and the entry that it makes of that. */
#ifndef TD_BRIDGE_ENTRY_H
#define TD_BRIDGE_ENTRY_H

#include "bridge/backlog.h"

typedef struct attr_keys {
    char from[32 + LABEL_MAX], to[32 + LABEL_MAX], note[32 + LABEL_MAX];
} attr_keys;

/* The note beside the bookmarks. A lineage numbers the rows that a buffer has ever had, in a way
 * that no rewind changes, and the last entry covered those from START to END. */
enum {
    CREATED,
    LINEAGE,
    START,
    END,
    ATTRS_HASH,
    NOTE_LENGTH
};

typedef struct source {
    bridge *bridge;
    const char *name;
    attr_keys keys;
    const td_item *info, *attrs;
    uint64_t id;
    int64_t total;
    bool is_metric;
    bool unconfirmed;   /* the last entry may not have reached NATS */
    int64_t next, stop; /* the positions to read */
    uint64_t missed;    /* rows that went before they were read */
    uint64_t note[NOTE_LENGTH];
    td_bytes user_attrs; /* packed */
    td_value rows;
    int64_t count;
    sighting seen;
} source;

static inline const td_item *about(const source *s, const char *key)
{
    return td_item_get(s->info, key);
}

/* Fills `user_attrs` with the attrs that cross. */
td_code entry_pack_attrs(source *s, td_error *err);

td_code entry_pack(const source *s, td_bytes *batch, td_error *err);

#endif
