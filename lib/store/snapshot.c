#include "store/snapshot.h"

#include "store/capture.h"
#include "store/family.h"

/* What has yet to be captured lies at or past `next`, and before all that changed since. */
typedef struct walk {
    td_list *next;
    size_t left;
} walk;

struct td_snapshot {
    td_store *store;
    td_budget *budget;
    walk walks[TD_FAMILY_COUNT];
    td_capture *gathered; /* NULL if there is nothing to give */
    bool spoiled;
};

td_code td_snapshot_begin(td_store *store, td_budget *budget, td_snapshot **snapshot, td_error *err)
{
    td_snapshot *made = td_alloc(budget, sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    *made = (td_snapshot){.store = store, .budget = budget, .gathered = td_capture_create(budget)};
    if (!made->gathered || !td_capture_next_key(made->gathered, store->next_key)) {
        td_snapshot_end(made);
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < TD_FAMILY_COUNT; i++) {
        made->walks[i] = (walk){store->families[i].list.next, store->families[i].count};
    }
    store->epoch++;
    *snapshot = store->snapshot = made;
    return TD_OK;
}

void td_snapshot_end(td_snapshot *snapshot)
{
    snapshot->store->snapshot = NULL;
    td_capture_release(snapshot->gathered);
    td_free(snapshot->budget, snapshot, sizeof *snapshot);
}

static bool gather(td_snapshot *snapshot, td_family family, td_tracked *thing)
{
    td_entry *entry = family == TD_ENTRIES ? TD_OWNER(thing, td_entry, tracked) : NULL;
    if (entry && entry->metric) {
        td_snapshot_preserve(snapshot, TD_RUNS, &entry->metric->run->tracked);
    }
    if (snapshot->spoiled ||
        (!snapshot->gathered && !(snapshot->gathered = td_capture_create(snapshot->budget)))) {
        return false;
    }
    if (entry) {
        return td_capture_entry(snapshot->gathered, entry);
    }
    return family == TD_RUNS
               ? td_capture_run(snapshot->gathered, TD_OWNER(thing, td_run, tracked))
               : td_capture_writer(snapshot->gathered, TD_OWNER(thing, td_writer, tracked));
}

void td_snapshot_preserve(td_snapshot *snapshot, td_family family, td_tracked *thing)
{
    walk *along = &snapshot->walks[family];
    if (along->next == &thing->link) {
        along->next = thing->link.next;
    }
    if (thing->epoch == snapshot->store->epoch) {
        return;
    }
    thing->epoch = snapshot->store->epoch;
    along->left--;
    if (!gather(snapshot, family, thing)) {
        snapshot->spoiled = true;
        td_capture_release(snapshot->gathered);
        snapshot->gathered = NULL;
    }
}

td_code td_snapshot_next(td_snapshot *snapshot, size_t most, td_capture **capture, td_error *err)
{
    for (td_family family = 0; family < TD_FAMILY_COUNT; family++) {
        /* It goes on until there is something to give, since nothing means the end. */
        walk *along = &snapshot->walks[family];
        while (along->left > 0 && !snapshot->spoiled && (most > 0 || !snapshot->gathered)) {
            td_snapshot_preserve(snapshot, family, TD_OWNER(along->next, td_tracked, link));
            most -= most > 0;
        }
    }
    if (snapshot->spoiled) {
        return td_fail(err, TD_ERR_LIMIT, "there was too little memory to take a snapshot");
    }
    *capture = snapshot->gathered;
    snapshot->gathered = NULL;
    return TD_OK;
}

bool td_snapshot_delays(td_snapshot *snapshot, const td_change *change)
{
    (void)snapshot;
    (void)change;
    return false;
}

void td_snapshot_precede(td_snapshot *snapshot, const td_effect *effect)
{
    if (effect->key) {
        td_snapshot_preserve(snapshot, TD_ENTRIES, &((td_entry *)effect->target)->tracked);
    }
}

size_t td_store_captured_bytes(const td_store *store)
{
    (void)store;
    return 0;
}
