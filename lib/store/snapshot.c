#include "store/snapshot.h"

#include "store/capture.h"
#include "store/delete_run.h"
#include "store/family.h"

/* What changes may make a snapshot copy ahead of its writing. Two such captures, one being written,
 * take a quarter of the memory that stored data leaves free. */
#define PART_OF_MEMORY 32
#define LEAST_AHEAD (4 * SMALL_BULK)
#define MOST_AHEAD (32 * TD_MIB)

/* Copying more for one change would hold the loop, so the change waits for the snapshot instead. */
#define MOST_AT_ONCE (4 * TD_MIB)

/* Less than this is not worth capturing by itself. */
#define SMALL_BULK (32 * TD_KIB)

/* What has yet to be captured lies at or past `next`, and before all that changed since. */
typedef struct walk {
    td_list *next;
    size_t left;
} walk;

/* The bulk of an entry that is otherwise captured. */
typedef struct leftover {
    td_list link;
    td_bulk bulk;
} leftover;

struct td_snapshot {
    td_store *store;
    td_budget *budget;
    walk walks[TD_FAMILY_COUNT];
    td_capture *gathered; /* NULL if there is nothing to give */
    size_t most_ahead;
    size_t given_size; /* that the last capture keeps */
    td_list leftovers; /* few, since they are taken before the walk goes on */
    bool spoiled;
};

td_code td_snapshot_begin(td_store *store, td_budget *budget, td_snapshot **snapshot, td_error *err)
{
    while (td_store_free_doomed(store)) { /* or the snapshot would bring part of it back */
    }
    td_snapshot *made = td_alloc(budget, sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    *made = (td_snapshot){.store = store, .budget = budget, .gathered = td_capture_create(budget)};
    made->most_ahead =
        TD_MIN(TD_MAX(store->config.limits.max_memory / PART_OF_MEMORY, LEAST_AHEAD), MOST_AHEAD);
    td_list_init(&made->leftovers);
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

static void forget(td_snapshot *snapshot, leftover *left)
{
    td_list_remove(&left->link);
    td_free(snapshot->budget, left, sizeof *left);
}

static void spoil(td_snapshot *snapshot)
{
    snapshot->spoiled = true;
    td_capture_release(snapshot->gathered);
    snapshot->gathered = NULL;
    TD_LIST_FOREACH (link, &snapshot->leftovers) {
        forget(snapshot, TD_OWNER(link, leftover, link));
    }
}

void td_snapshot_end(td_snapshot *snapshot)
{
    snapshot->store->snapshot = NULL;
    spoil(snapshot);
    td_free(snapshot->budget, snapshot, sizeof *snapshot);
}

static bool can_gather(td_snapshot *snapshot)
{
    return !snapshot->spoiled &&
           (snapshot->gathered || (snapshot->gathered = td_capture_create(snapshot->budget)));
}

static bool gather_entry(td_snapshot *snapshot, td_entry *entry)
{
    if (!td_capture_entry(snapshot->gathered, entry)) {
        return false;
    }
    td_bulk bulk = td_bulk_of(entry);
    if (!bulk.entry || td_bulk_size(&bulk, bulk.end) <= SMALL_BULK) {
        return !bulk.entry || td_capture_bulk(snapshot->gathered, &bulk, SMALL_BULK);
    }
    leftover *left = td_alloc(snapshot->budget, sizeof *left);
    if (left) {
        left->bulk = bulk;
        td_list_push(&snapshot->leftovers, &left->link);
    }
    return left != NULL;
}

static void gather_leftover(td_snapshot *snapshot, leftover *left, size_t size)
{
    if (!can_gather(snapshot) ||
        !td_capture_bulk(snapshot->gathered, &left->bulk, TD_MAX(size, SMALL_BULK))) {
        spoil(snapshot);
    } else if (left->bulk.next == left->bulk.end) {
        forget(snapshot, left);
    }
}

static bool gather(td_snapshot *snapshot, td_family family, td_tracked *thing)
{
    td_entry *entry = family == TD_ENTRIES ? TD_OWNER(thing, td_entry, tracked) : NULL;
    if (entry && entry->metric) {
        td_snapshot_preserve(snapshot, TD_RUNS, &entry->metric->run->tracked);
    }
    if (!can_gather(snapshot)) {
        return false;
    }
    if (entry) {
        return gather_entry(snapshot, entry);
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
        spoil(snapshot);
    }
}

static leftover *leftover_of(td_snapshot *snapshot, const td_entry *entry)
{
    if (entry->state || entry->priorities) {
        TD_LIST_FOREACH (link, &snapshot->leftovers) {
            if (TD_OWNER(link, leftover, link)->bulk.entry == entry) {
                return TD_OWNER(link, leftover, link);
            }
        }
    }
    return NULL;
}

/* It leaves enough of the budget for the snapshot's next step. */
static bool may_copy(const td_snapshot *snapshot, size_t size)
{
    return snapshot->spoiled ||
           (td_capture_size(snapshot->gathered) + size <= snapshot->most_ahead &&
            (!snapshot->budget ||
             td_budget_fits(snapshot->budget, size + snapshot->most_ahead / 4)));
}

static bool may_preserve(const td_snapshot *snapshot, const td_tracked *thing)
{
    return thing->epoch == snapshot->store->epoch || may_copy(snapshot, 0);
}

/* Captures what the effect would alter of the entry. With `may_stop`, it returns false instead of
 * copying too much. */
static bool protect(td_snapshot *snapshot, td_entry *entry, const td_effect *effect, bool may_stop)
{
    if (may_stop && td_entry_is_journalled(entry) && !may_preserve(snapshot, &entry->tracked)) {
        return false;
    }
    td_snapshot_preserve(snapshot, TD_ENTRIES, &entry->tracked);
    leftover *left = leftover_of(snapshot, entry);
    size_t size = left ? td_bulk_size_at_risk(&left->bulk, effect) : 0;
    if (size > 0 && may_stop && (size > MOST_AT_ONCE || !may_copy(snapshot, size))) {
        return false;
    }
    if (size > 0) {
        gather_leftover(snapshot, left, size);
    }
    return true;
}

static bool protect_all(td_snapshot *snapshot, const td_effect *effect, bool may_stop)
{
    if (td_effect_subject_of(effect->type) != TD_ON_RUN) {
        return !effect->key || protect(snapshot, effect->target, effect, may_stop);
    }
    td_run *run = effect->target;
    if (may_stop && !may_preserve(snapshot, &run->tracked)) {
        return false;
    }
    if (effect->type == TD_EFFECT_DELETE_RUN) {
        TD_LIST_FOREACH (link, &run->metrics) {
            if (!protect(snapshot, TD_OWNER(link, td_entry, siblings), effect, may_stop)) {
                return false;
            }
        }
    }
    return true;
}

bool td_snapshot_delays(td_snapshot *snapshot, const td_change *change)
{
    const td_effect *effect = change->first;
    while (effect && protect_all(snapshot, effect, true)) {
        effect = effect->next;
    }
    return effect != NULL;
}

void td_snapshot_precede(td_snapshot *snapshot, const td_effect *effect)
{
    protect_all(snapshot, effect, false);
}

/* Returns false if nothing is left. */
static bool gather_more(td_snapshot *snapshot, size_t step)
{
    if (!td_list_empty(&snapshot->leftovers)) {
        gather_leftover(snapshot, TD_OWNER(snapshot->leftovers.next, leftover, link), step);
        return true;
    }
    for (td_family family = 0; family < TD_FAMILY_COUNT; family++) {
        const walk *along = &snapshot->walks[family];
        if (along->left > 0) {
            td_snapshot_preserve(snapshot, family, TD_OWNER(along->next, td_tracked, link));
            return true;
        }
    }
    return false;
}

td_code td_snapshot_next(td_snapshot *snapshot, size_t most, td_capture **capture, td_error *err)
{
    size_t step = TD_MIN(snapshot->most_ahead / 8, TD_SLICE_SIZE);
    size_t enough = td_capture_kept_size(snapshot->gathered) + step;
    /* It goes on until there is something to give, since nothing means the end. */
    while (
        !snapshot->spoiled &&
        (!snapshot->gathered || (most > 0 && td_capture_kept_size(snapshot->gathered) < enough)) &&
        gather_more(snapshot, step)) {
        most -= most > 0;
    }
    if (snapshot->spoiled) {
        return td_fail(err, TD_ERR_LIMIT, "there was too little memory to take a snapshot");
    }
    *capture = snapshot->gathered;
    snapshot->given_size = td_capture_kept_size(*capture);
    snapshot->gathered = NULL;
    return TD_OK;
}

size_t td_store_captured_bytes(const td_store *store)
{
    const td_snapshot *snapshot = store->snapshot;
    return snapshot ? snapshot->given_size + td_capture_kept_size(snapshot->gathered) : 0;
}
