/* What a sync reads, and whether it has changed. */
#ifndef TD_CLI_SYNC_SOURCES_H
#define TD_CLI_SYNC_SOURCES_H

#include "base/data_dir.h"
#include "cli/arguments.h"

typedef enum source_kind {
    DATA_DIRECTORY,
    DAEMON,
    LOG, /* a file or directory that the Python package reads */
    UNREADABLE,
} source_kind;

typedef struct source {
    source_kind kind;
    const char *path; /* absolute, or an address over TCP */
    int failure;      /* the errno of one that is unreadable */
    bool was_named;   /* or else it was found in a directory */
    bool recent;
    double modified;
    uint64_t mark; /* it has nothing new while this stays the same; 0 if nothing tells */
} source;

typedef struct sources {
    td_arena arena;
    td_bytes list;
} sources;

/* Adds those that the command names. The ones that were last written longest ago come first. */
td_code sources_find(sources *self, const arguments *args, td_error *err);
void sources_free(sources *self);

/* Looks at a data directory again, and says whether it has changed. */
bool source_has_changed(source *self);

static inline source *sources_at(const sources *self, size_t index)
{
    return index < TD_ITEM_COUNT(self->list, source) ? TD_ITEMS(self->list, source) + index : NULL;
}

#endif
