/* A hold keeps some of an entry's rows as they are, in memory and at rest, whatever happens to the
 * entry. With its arena it stands alone, and any thread may read its source. */
#ifndef TD_STORE_HOLD_H
#define TD_STORE_HOLD_H

#include "disk/source.h"
#include "store/pin.h"
#include "store/store.h"

/* {0} holds nothing. */
typedef struct td_hold {
    td_source source; /* which may be made narrower */
    td_store *store;
    td_pin *pin;
    td_block *digests;
} td_hold;

/* Of the positions from `first` up to `end`, which the entry has. It reads no row. */
td_code td_entry_hold(td_entry *entry, int64_t first, int64_t end, td_arena *arena, td_hold *hold,
                      td_error *err);

/* Called by the store's thread, before the arena is freed. It leaves {0}. */
void td_hold_release(td_hold *hold);

/* A fetch for this store's files, as td_fetch_new. NULL when memory has run out. */
td_fetch *td_store_fetch(td_store *store, td_arena *arena);

/* Frees it, on another thread if that is slow. */
void td_store_dispose_fetch(td_store *store, td_fetch *fetch);

/* The source's array at `field`, which defaults to a metric's value. */
td_code td_source_choose_field(td_source *source, td_member_keys field, td_arena *arena,
                               td_error *err);

#endif
