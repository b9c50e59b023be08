/* Which names have changed since a cursor. */
#ifndef TD_STORE_CHANGES_H
#define TD_STORE_CHANGES_H

#include "store/store.h"

#define TD_CURSOR_SIZE 64

/* The names are in byte order, and borrowed until the next change. */
typedef struct td_changed_names {
    char cursor[TD_CURSOR_SIZE]; /* NUL-terminated text */
    const td_str *changed, *deleted;
    size_t changed_count, deleted_count;
} td_changed_names;

/* An absent cursor asks for everything now. The time taken grows with what has changed since the
 * cursor, and not with the catalog. A cursor that is stale, or not ours, is `range`. */
td_code td_store_changes(td_store *store, td_str cursor, td_str pattern, int64_t limit,
                         td_arena *arena, td_changed_names *names, td_error *err);

#endif
