#include "store/runs.h"

#include <stdlib.h>

#include "store/entry.h"
#include "store/errand.h"
#include "store/family.h"
#include "store/life_state.h"
#include "store/metric.h"
#include "store/stage.h"

static td_run *create(td_store *store, td_str name)
{
    td_run *run = td_alloc(store->config.budget, sizeof *run + name.size);
    if (run) {
        *run = (td_run){.tracked.epoch = store->epoch};
        memcpy(run->name, name.data, name.size);
        td_list_init(&run->metrics);
        td_table_add(&store->runs.table, &run->named.link, (td_str){run->name, name.size});
        td_run_join_quotas(store, run);
    }
    return run;
}

void td_run_free(td_store *store, td_run *run)
{
    td_run_leave_quotas(store, run);
    td_table_remove(&store->runs.table, &run->named.link);
    td_life_free(store, run->life);
    td_expiry_free(store, run->expiry);
    td_attrset_free(store->config.budget, run->attrs);
    td_free(store->config.budget, run, sizeof *run + td_run_name(run).size);
}

size_t td_run_persistent_bytes(const td_store *store, const td_run *run)
{
    return store->config.persist && run->exists
               ? TD_RECORD_OVERHEAD + td_run_name(run).size + td_attrset_size(run->attrs) +
                     (run->life ? run->life->size : 0) +
                     (run->expiry ? TD_RECORD_OVERHEAD + td_run_name(run).size : 0)
               : 0;
}

td_code td_stage_run(td_change *change, td_run_effect run, td_error *err)
{
    td_store *store = change->store;
    td_effect *effect =
        td_stage(change, TD_EFFECT_RUN, td_run_find(store, run.name), store->config.persist);
    if (effect && !effect->target) {
        effect->target = create(store, run.name);
    }
    td_attrset *set = NULL;
    if (!effect || !effect->target || !td_attrset_create(store->config.budget, run.attrs, &set)) {
        return td_fail_memory(err);
    }
    effect->reserved = set;
    effect->run = (td_run_effect){td_run_name(effect->target), td_attrset_view(set), run.created};
    return TD_OK;
}

void td_apply_run(td_store *store, const td_effect *effect)
{
    td_run *run = effect->target;
    td_family_preserve(store, TD_RUNS, &run->tracked);
    store->persistent_bytes -= td_run_persistent_bytes(store, run);
    if (!run->exists) {
        run->exists = true;
        td_index_insert(&store->runs, &run->named);
        td_family_add(store, TD_RUNS, &run->tracked);
        td_deletions_remove(store, TD_RUNS, td_run_name(run));
    }
    td_family_note_change(store, TD_RUNS, &run->tracked, td_run_name(run));
    td_attrset_free(store->config.budget, run->attrs);
    run->attrs = effect->reserved;
    run->created = effect->run.created;
    run->updated = TD_MAX(run->updated, effect->time);
    store->persistent_bytes += td_run_persistent_bytes(store, run);
    td_run_recharge(store, run);
}

void td_abandon_run(td_store *store, const td_effect *effect)
{
    td_run *run = effect->target;
    td_attrset_free(store->config.budget, effect->reserved);
    if (run && !run->exists) {
        td_run_free(store, run);
    }
}

static td_code set_run(td_change *change, td_str name, td_attrs update, td_error *err)
{
    const td_limits *limits = &change->store->config.limits;
    const td_run *run = td_run_find(change->store, name);
    if (run && update.count == 0) {
        return TD_OK;
    }
    if (!run && change->store->runs.table.count >= limits->max_buffers) {
        return td_fail_limit(err, "max_buffers", limits->max_buffers, TD_NOT_KNOWN,
                             "there may be at most %zu runs (max_buffers)", limits->max_buffers);
    }
    td_run_effect effect = {.name = name, .created = run ? run->created : change->now};
    TD_TRY(td_attrs_merge(td_attrset_view(run ? run->attrs : NULL), update, limits->max_attrs,
                          change->arena, &effect.attrs, err));
    return td_stage_run(change, effect, err);
}

td_code td_stage_run_if_missing(td_change *change, td_str name, td_error *err)
{
    return set_run(change, name, (td_attrs){0}, err);
}

td_code td_prepare_set_run(td_change *change, td_str run, td_attrs update, td_error *err)
{
    return td_prepared(change, run, set_run(change, run, update, err), err);
}

static td_code get(td_store *store, td_str name, td_run **run, td_error *err)
{
    *run = td_run_find(store, name);
    if (!*run || !(*run)->exists) {
        return td_fail(err, TD_ERR_NOT_FOUND, "\"%.*s\": there is no such run", TD_STR_ARG(name));
    }
    return TD_OK;
}

td_code td_prepare_rewind(td_change *change, td_str run, int64_t step, const int32_t *worker,
                          const td_rewind_scope *scope, td_error *err)
{
    td_rewind_scope only = scope ? *scope : (td_rewind_scope){0};
    td_run *found = NULL;
    TD_TRY(td_prepared(change, (td_str){0}, get(change->store, run, &found, err), err));
    change->outcome = 0;
    TD_LIST_FOREACH (link, &found->metrics) {
        td_entry *entry = TD_OWNER(link, td_entry, siblings);
        td_str name = td_entry_name(entry);
        td_str key = {name.data + run.size + 1, name.size - run.size - 1};
        if (only.key.data && !td_str_equal(key, only.key)) {
            continue;
        }
        td_rewind_effect rewind = {step,
                                   worker != NULL,
                                   worker ? *worker : 0,
                                   td_random_next(&change->store->ids),
                                   only.time != NULL,
                                   only.time ? td_key_of_time(*only.time) : 0,
                                   only.until != NULL,
                                   only.until ? td_key_of_time(*only.until) : 0};
        td_code code = td_unless_postponed(td_stage_rewind(change, entry, rewind, err));
        TD_TRY(td_prepared(change, name, code, err));
    }
    return td_prepared(change, run, td_if_postponed(change->store, err), err);
}

static int by_key(const void *a, const void *b)
{
    return td_str_compare(((const td_metric_summary *)a)->key, ((const td_metric_summary *)b)->key);
}

/* After a postponement it goes on, so that all the errands are asked for at once. */
static td_code add_metrics(td_run *run, td_arena *arena, td_run_info *info, td_error *err)
{
    size_t count = 0;
    TD_LIST_FOREACH (link, &run->metrics) {
        count++;
    }
    td_metric_summary *metrics = TD_ARENA_NEW(arena, td_metric_summary, count), *next = metrics;
    if (!metrics) {
        return td_fail_memory(err);
    }
    TD_LIST_FOREACH (link, &run->metrics) {
        TD_TRY(td_unless_postponed(
            td_metric_summarize(TD_OWNER(link, td_entry, siblings), next++, err)));
    }
    qsort(metrics, count, sizeof *metrics, by_key);
    info->metrics = metrics;
    info->metric_count = count;
    return TD_OK;
}

td_code td_store_add_metrics(td_store *store, td_run_info *runs, size_t count, td_arena *arena,
                             td_error *err)
{
    for (size_t i = 0; i < count; i++) {
        TD_TRY(add_metrics(td_run_find(store, runs[i].name), arena, &runs[i], err));
    }
    return td_if_postponed(store, err);
}

static td_run_info describe(const td_run *run)
{
    return (td_run_info){.name = td_run_name(run),
                         .attrs = td_attrset_view(run->attrs),
                         .created = run->created,
                         .updated = run->updated,
                         .ttl = td_expiry_ttl(run->expiry),
                         .life = td_run_life_of(run)};
}

td_code td_store_runs(td_store *store, const td_page *page, td_arena *arena, td_run_info **runs,
                      size_t *count, td_error *err)
{
    td_named **items = NULL;
    TD_TRY(td_index_page(&store->runs, page, arena, &items, count, err));
    if (!(*runs = TD_ARENA_NEW(arena, td_run_info, *count))) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < *count; i++) {
        (*runs)[i] = describe(TD_OWNER(items[i], td_run, named));
    }
    return TD_OK;
}

td_code td_store_run(td_store *store, td_str name, td_run_info *run, td_error *err)
{
    td_run *found = NULL;
    TD_TRY(get(store, name, &found, err));
    *run = describe(found);
    return TD_OK;
}

td_code td_store_summarize(td_store *store, td_str run, td_str key, td_metric_summary *summary,
                           td_error *err)
{
    td_entry *entry = td_metric_find(store, run, key);
    *summary = (td_metric_summary){0};
    return entry ? td_metric_summarize(entry, summary, err) : TD_OK;
}

td_code td_store_run_attrs(td_store *store, td_str run, td_attrs *attrs, td_error *err)
{
    td_run *found = NULL;
    TD_TRY(get(store, run, &found, err));
    *attrs = td_attrset_view(found->attrs);
    return TD_OK;
}
