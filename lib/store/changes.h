/* Which names have changed since a cursor. */
#ifndef TD_STORE_CHANGES_H
#define TD_STORE_CHANGES_H

#include "store/store.h"

#define TD_CURSOR_SIZE 80

typedef struct td_changes_query {
    td_str cursor; /* absent to ask for everything now */
    td_str pattern;
    int64_t limit;
    bool with_runs;
    td_sieve sieve;
} td_changes_query;

/* In byte order, and borrowed until the next change. */
typedef struct td_names {
    td_str *items;
    size_t count;
} td_names;

typedef struct td_changes {
    char cursor[TD_CURSOR_SIZE]; /* NUL-terminated text */
    td_names changed, deleted, changed_runs, deleted_runs;
    size_t count; /* of all four */
} td_changes;

/* The time taken grows with what has changed since the cursor, and not with the catalog. A cursor
 * that is stale, or not ours, is `range`. */
td_code td_store_changes(td_store *store, const td_changes_query *query, td_arena *arena,
                         td_changes *changes, td_error *err);

/* Makes every cursor stale, as a restart does. */
void td_store_void_cursors(td_store *store);

/* It rises with each change. */
uint64_t td_store_serial(const td_store *store);

#endif
