/* Keeps each family's list, and a snapshot's walk along it, in step with changes. */
#ifndef TD_STORE_FAMILY_H
#define TD_STORE_FAMILY_H

#include "store/state.h"

void td_snapshot_preserve(struct td_snapshot *snapshot, td_family family, td_tracked *thing);

/* Before a thing changes in any way. */
static inline void td_family_preserve(td_store *store, td_family family, td_tracked *thing)
{
    if (TD_UNLIKELY(store->snapshot)) {
        td_snapshot_preserve(store->snapshot, family, thing);
    }
}

static inline void td_family_add(td_store *store, td_family family, td_tracked *thing)
{
    thing->epoch = store->epoch;
    td_list_push(&store->families[family].list, &thing->link);
    store->families[family].count++;
}

/* It has been preserved. */
static inline void td_family_move_to_end(td_store *store, td_family family, td_tracked *thing)
{
    td_list *list = &store->families[family].list;
    if (thing->link.next != list) {
        td_list_remove(&thing->link);
        td_list_push(list, &thing->link);
    }
}

static inline void td_family_remove(td_store *store, td_family family, td_tracked *thing)
{
    td_family_preserve(store, family, thing);
    td_list_remove(&thing->link);
    store->families[family].count--;
}

/* For `changes`: an entry or run, which has been preserved, has changed. */
static inline void td_family_note_change(td_store *store, td_family family, td_tracked *thing,
                                         td_str name)
{
    if (store->config.on_change) {
        store->config.on_change(store->config.context, name, family == TD_RUNS, thing->serial);
    }
    thing->serial = ++store->serial;
    td_family_move_to_end(store, family, thing);
}

/* The name is copied, if there is memory; if not, older cursors become stale. */
void td_deletions_add(td_store *store, td_family family, td_str name, uint64_t serial_before);
void td_deletions_remove(td_store *store, td_family family, td_str name);
void td_deletions_free(td_store *store, td_family family);

#endif
