/* Writes that add and remove the rows of buffers and metrics. */
#include <inttypes.h>

#include "store/bundle.h"
#include "store/chain.h"
#include "store/entry.h"
#include "store/metric.h"
#include "store/resting.h"
#include "store/stage.h"
#include "store/windows.h"

static int64_t capped(const td_entry *entry, int64_t rows)
{
    return entry->max_rows > 0 ? TD_MIN(rows, entry->max_rows) : rows;
}

static bool reserve_columns(td_entry *entry, const td_part *parts, double fullness)
{
    td_block_pool *pool = &entry->store->pool;
    /* A sealed file gives no pages back, so it does not suit rows that are evicted or go to rest.
     */
    if (TD_UNLIKELY(pool->offered.data) && entry->size == 0 && !entry->max_rows &&
        !entry->persist) {
        for (size_t i = 0; i < entry->rows->forms.count; i++) {
            td_chain_adopt(pool, &entry->rows->columns[i], parts[i].data, parts[i].size);
        }
    }
    return (TD_UNLIKELY(entry->max_rows == 1) && !entry->metric &&
            td_bundle_reserve(pool, entry->rows, parts)) ||
           td_rowset_reserve(pool, entry->rows, parts, fullness);
}

/* A full buffer has to take new rows before it can drop old ones. So that it is not stuck at the
 * memory limit, it may borrow half of what is kept free for reads, unless its rows are growing. */
static bool reserve_in_headroom(td_entry *entry, const td_part *parts, int64_t count)
{
    td_budget *budget = entry->store->config.budget;
    if (!budget || entry->size != entry->max_rows || entry->size == 0 || entry->unloaded) {
        return false;
    }
    size_t added = 0, headroom = budget->headroom;
    for (size_t i = 0; i < entry->rows->forms.count; i++) {
        added += parts[i].size;
    }
    if (added / (size_t)count > 2 * (entry->rows->live / (size_t)entry->size)) {
        return false;
    }
    budget->headroom /= 2;
    bool reserved = reserve_columns(entry, parts, 1);
    budget->headroom = headroom;
    return reserved;
}

static bool reserve(td_change *change, td_effect *effect, const td_spec *spec)
{
    td_entry *entry = effect->target;
    td_block_pool *pool = &change->store->pool;
    if (TD_UNLIKELY(!entry->rows) && !(entry->rows = td_rowset_create(pool, spec))) {
        return false;
    }
    td_part *parts = TD_ARENA_NEW(change->arena, td_part, entry->rows->forms.count);
    if (!parts) {
        return false;
    }
    effect->reserved = parts;
    td_parts_of(effect->append.rows, parts);
    int64_t count = effect->append.count, stored = capped(entry, count);
    if (TD_UNLIKELY(stored < count)) {
        td_parts_slice(entry->rows->forms, parts, count - stored, count, parts);
    }
    double fullness =
        entry->max_rows ? (double)(entry->size + stored) / (double)entry->max_rows : 0;
    int64_t size = capped(entry, entry->size + count);
    return (reserve_columns(entry, parts, fullness) || reserve_in_headroom(entry, parts, stored)) &&
           ((!entry->priorities && !entry->settings) || td_priorities_reserve(entry, size)) &&
           (!entry->metric || td_metric_reserve(entry, &effect->append));
}

td_code td_stage_append(td_change *change, td_entry *entry, const td_spec *spec,
                        td_append_effect append, td_error *err)
{
    if (TD_UNLIKELY(append.count > INT64_MAX - entry->first - entry->size)) {
        return td_fail(err, TD_ERR_LIMIT, "%" PRId64 " more rows would overflow its positions",
                       append.count);
    }
    td_effect *effect = td_stage_on(change, TD_EFFECT_APPEND, entry);
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->append = append;
    return reserve(change, effect, spec) ? TD_OK : td_fail_memory(err);
}

/* Returns how many of the oldest `count` rows are in memory, and forgets the others. */
static int64_t pass_unloaded(td_entry *entry, int64_t count)
{
    int64_t unloaded = TD_MIN(count, entry->unloaded);
    entry->unloaded -= unloaded;
    return count - unloaded;
}

void td_apply_append(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    int64_t count = effect->append.count, stored = capped(entry, count);
    int64_t total = entry->first + entry->size + count, size = capped(entry, entry->size + count);
    int64_t evicted = entry->size + stored - size;
    bool replaces = entry->rows->next_bundle != NULL;
    if (TD_UNLIKELY(replaces)) {
        td_bundle_install(&store->pool, entry->rows, effect->reserved);
    }
    td_chores_name(&store->pool, entry->metric ? NULL : entry);
    td_rowset_write(&store->pool, entry->rows, effect->reserved);
    int64_t from_memory = evicted > 0 ? pass_unloaded(entry, evicted) : 0;
    if (from_memory > 0 && !replaces) {
        td_rowset_evict(&store->pool, entry->rows, from_memory);
    }
    if (entry->priorities) {
        td_priorities_append(entry, evicted, (td_row_range){total - stored, total});
    }
    entry->first = total - size;
    entry->size = size;
    entry->starves = false;
    if (evicted > 0 && entry->resting) {
        td_entry_trim_resting(entry);
    }
    while (entry->capacity < size) {
        entry->capacity =
            capped(entry, entry->capacity > INT64_MAX / 2 ? INT64_MAX : 2 * entry->capacity);
    }
    if (entry->metric) {
        td_metric_record(entry, &effect->append);
    }
    td_entry_touch(entry, effect->time, false);
}

/* With no rows in them, the columns may be laid out for a spec that was abandoned too. */
void td_abandon_append(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    if (entry->size == entry->unloaded) {
        td_rowset_free(&store->pool, entry->rows);
        entry->rows = NULL;
    } else {
        td_block_release(&store->pool, entry->rows->next_bundle);
        entry->rows->next_bundle = NULL;
        td_rowset_drain(&store->pool, entry->rows, 0);
    }
    if (entry->charge.end &&
        entry->priorities) { /* or a tree that grew would outlast its refusal */
        if ((size_t)entry->size <= entry->priorities->capacity / 2) {
            td_sumtree_resize(store->config.budget, &entry->priorities, entry->first, entry->size,
                              entry->size);
        }
        td_entry_recharge(entry);
    }
}

td_code td_stage_rows(td_change *change, td_entry *entry, const td_rows *rows, td_error *err)
{
    if (TD_UNLIKELY(rows->spec != entry->spec) && entry->exists) {
        TD_TRY(td_stage_spec(change, entry, rows->spec, err));
    }
    if (rows->count > 0) {
        td_append_effect append = {&rows->value, rows->count};
        TD_TRY(td_stage_append(change, entry, rows->spec, append, err));
    }
    change->outcome = capped(entry, entry->size + rows->count);
    return TD_OK;
}

/* The usual row has its buffer's dtype and shape already, and needs only a row axis. */
static bool take_as_it_is(const td_value *value, const td_spec *spec, td_arena *arena,
                          td_rows *rows)
{
    const td_array *row = &value->array;
    if (TD_UNLIKELY(value->structure != TD_ARRAY || spec->structure != TD_ARRAY ||
                    row->dtype != spec->dtype || row->dtype < TD_INT8 ||
                    row->dtype > TD_COMPLEX128 || row->rank != spec->shape.rank || row->rank < 0 ||
                    row->split_count > 0 || row->layout || spec->layout || row->refusal)) {
        return false;
    }
    int64_t *dims = TD_ARENA_NEW(arena, int64_t, (size_t)row->rank + 1);
    if (!dims) {
        return false;
    }
    dims[0] = 1;
    for (int i = 0; i < row->rank; i++) {
        dims[i + 1] = row->dims[i];
        if (row->dims[i] != spec->shape.dims[i]) {
            return false;
        }
    }
    rows->spec = spec;
    rows->count = 1;
    rows->value = *value;
    rows->value.array.rank++;
    rows->value.array.dims = dims;
    return true;
}

/* A value of the wrong shape has often gone to the wrong one of append and extend. */
static td_code advise_form(td_change *change, const td_value *value, td_form form,
                           const td_spec *spec, td_error *err)
{
    td_rows rows;
    td_error unused;
    if (err->code != TD_ERR_SHAPE ||
        td_conform(value, form == TD_ONE_ROW ? TD_MANY_ROWS : TD_ONE_ROW, spec,
                   &change->store->config.limits, change->arena, &rows, &unused) != TD_OK) {
        return err->code;
    }
    return td_error_append(err, "; %s",
                           form == TD_ONE_ROW
                               ? "this fits as rows, with the row axis first, so use extend"
                               : "this fits as one row, and extend takes several, so use append");
}

static td_code append(td_change *change, td_str name, td_entry *entry, const td_value *value,
                      td_form form, const td_append_options *options, td_error *err)
{
    static const td_spec open_spec = {.shape = {.rank = TD_UNKNOWN_RANK}};
    if (TD_UNLIKELY(!entry && !options->create)) {
        return td_fail(err, TD_ERR_NOT_FOUND, "there is no such buffer");
    }
    if (TD_UNLIKELY(entry && entry->kind != TD_KIND_BUFFER)) {
        td_entry_check_kind(entry, TD_KIND_BUFFER, err);
        return td_error_append(err, "; %s",
                               entry->kind == TD_KIND_METRIC ? "log to its run instead"
                                                             : "use accumulate instead");
    }
    td_rows *rows = TD_ARENA_NEW(change->arena, td_rows, 1);
    if (!rows) {
        return td_fail_memory(err);
    }
    const td_spec *spec = entry ? entry->spec : &open_spec;
    if ((form != TD_ONE_ROW || !take_as_it_is(value, spec, change->arena, rows)) &&
        td_conform(value, form, spec, &change->store->config.limits, change->arena, rows, err)) {
        return advise_form(change, value, form, spec, err);
    }
    if (!entry) {
        td_definition definition = {
            .name = name, .kind = TD_KIND_BUFFER, .spec = rows->spec, .persist = true};
        TD_TRY(td_stage_new_entry(change, definition, options->attrs, 0, &entry, err));
    } else if (options->attrs.count > 0) {
        TD_TRY(td_stage_attrs_update(change, entry, options->attrs, err));
    }
    if (TD_UNLIKELY(entry->settings) && rows->count > 0) {
        TD_TRY(td_stage_admission(change, entry, rows->count, !options->unpaced, err));
    }
    TD_TRY(td_stage_rows(change, entry, rows, err));
    int64_t size = change->outcome;
    change->outcome = options->position ? td_entry_end(entry) : size;
    return TD_LIKELY(!options->priorities.values)
               ? TD_OK
               : td_stage_new_priorities(change, entry, options->priorities, rows->count, size,
                                         err);
}

td_code td_prepare_append(td_change *change, td_str name, td_entry *entry, const td_value *value,
                          td_form form, const td_append_options *options, td_error *err)
{
    return td_prepared(change, name, append(change, name, entry, value, form, options, err), err);
}

td_code td_stage_drain(td_change *change, td_entry *entry, int64_t count, td_error *err)
{
    TD_TRY(td_entry_check_kind(entry, TD_KINDS_WITH_ROWS, err));
    if (count < 0 || count > entry->size) {
        return td_fail(err, TD_ERR_RANGE, "cannot drain %" PRId64 " of %" PRId64 " rows", count,
                       entry->size);
    }
    change->outcome = count;
    if (count == 0) {
        return TD_OK;
    }
    td_effect *effect = td_stage_on(change, TD_EFFECT_DRAIN, entry);
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->drain_count = count;
    return TD_OK;
}

td_code td_prepare_drain(td_change *change, td_entry *entry, int64_t count, td_error *err)
{
    return td_prepared(change, td_entry_name(entry), td_stage_drain(change, entry, count, err),
                       err);
}

void td_apply_drain(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    int64_t count = effect->drain_count;
    int64_t from_memory = pass_unloaded(entry, count);
    if (from_memory > 0) {
        td_rowset_drain(&store->pool, entry->rows, from_memory);
    }
    entry->first += count;
    entry->size -= count;
    if (entry->resting) {
        td_entry_trim_resting(entry);
    }
    if (entry->metric) {
        td_metric_keep_digests(entry);
    }
    if (entry->windows) {
        td_windows_shrink(entry);
    }
    if (entry->priorities) {
        td_sumtree_fill(entry->priorities, entry->first - count, count, 0);
        if ((size_t)entry->size < entry->priorities->capacity / 8) {
            td_sumtree_resize(store->config.budget, &entry->priorities, entry->first, entry->size,
                              2 * entry->size);
        }
    }
    td_entry_touch(entry, effect->time, false);
}
