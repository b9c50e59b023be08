#include "store/delete_run.h"

#include "store/entry.h"
#include "store/family.h"
#include "store/life_state.h"
#include "store/stage.h"

/* An empty metric costs 1. */
#define COST_OF_A_STEP 512
#define BYTES_PER_COST (16 * TD_KIB)
#define CHUNKS_PER_COST 16

td_code td_prepare_delete_run(td_change *change, td_str run, td_error *err)
{
    td_run *found = td_run_find(change->store, run);
    change->outcome = found != NULL;
    if (!found) {
        return TD_OK;
    }
    td_effect *effect =
        td_stage(change, TD_EFFECT_DELETE_RUN, found, change->store->config.persist);
    if (!effect) {
        return td_prepared(change, run, td_fail_memory(err), err);
    }
    effect->run = (td_run_effect){.name = td_run_name(found)};
    return TD_OK;
}

/* The effect reserves the store's one place for a doomed run. */
td_code td_prepare_delete_run_in_steps(td_change *change, td_str run, td_error *err)
{
    TD_TRY(td_prepare_delete_run(change, run, err));
    if (change->outcome && !change->store->doomed) {
        change->last->reserved = (void *)&change->store->doomed;
    }
    return TD_OK;
}

static size_t cost_of(const td_entry *metric)
{
    return 1 + (metric->rows ? metric->rows->live / BYTES_PER_COST : 0) +
           (metric->resting ? metric->resting->rest.chunk_count / CHUNKS_PER_COST : 0);
}

/* Returns whether the run has gone. */
static bool take_apart(td_store *store, td_run *run, double time, size_t most_cost)
{
    size_t cost = 0;
    TD_LIST_FOREACH (link, &run->metrics) {
        if (cost >= most_cost) {
            return false;
        }
        td_entry *metric = TD_OWNER(link, td_entry, siblings);
        cost += cost_of(metric);
        td_entry_delete(metric, time);
    }
    td_family_remove(store, TD_RUNS, &run->tracked);
    store->persistent_bytes -= td_run_persistent_bytes(store, run);
    td_index_remove(&store->runs, &run->named);
    td_deletions_add(store, TD_RUNS, td_run_name(run), run->tracked.serial);
    td_run_free(store, run);
    return true;
}

void td_apply_delete_run(td_store *store, const td_effect *effect)
{
    td_run *run = effect->target;
    td_family_preserve(store, TD_RUNS, &run->tracked);
    if (!take_apart(store, run, effect->time, effect->reserved ? COST_OF_A_STEP : SIZE_MAX)) {
        store->doomed = run;
        store->doomed_at = effect->time;
    }
}

td_str td_store_doomed_run(const td_store *store)
{
    return store->doomed ? td_run_name(store->doomed) : (td_str){0};
}

bool td_store_free_doomed(td_store *store)
{
    if (store->doomed && take_apart(store, store->doomed, store->doomed_at, COST_OF_A_STEP)) {
        store->doomed = NULL;
    }
    return store->doomed != NULL;
}
