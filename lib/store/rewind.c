/* Stored bytes never change, so a rewind copies the rows that stay into new columns. */
#include "base/bookmark.h"
#include "store/entry.h"
#include "store/metric.h"
#include "store/stage.h"

typedef struct survivors {
    td_rowset *rows;
    td_sumtree *priorities;
    int64_t size;
} survivors;

static bool goes(const td_entry *entry, const td_rewind_effect *rewind, int64_t row)
{
    const int64_t *steps = td_metric_column(entry, TD_METRIC_STEP);
    const int32_t *workers = td_metric_column(entry, TD_METRIC_WORKER);
    return steps[row] >= rewind->step && (!rewind->has_worker || workers[row] == rewind->worker);
}

/* `parts` has room for two sets: all the rows held, and then a slice of them. */
static bool keep(td_entry *entry, int64_t start, int64_t stop, td_part *parts, survivors *kept)
{
    td_block_pool *pool = &entry->store->pool;
    td_part *slice = parts + entry->rows->forms.count;
    td_parts_slice(entry->rows->forms, parts, start, stop, slice);
    double fullness =
        entry->max_rows ? (double)(kept->size + stop - start) / (double)entry->max_rows : 0;
    if (!td_rowset_reserve(pool, kept->rows, slice, fullness)) {
        return false;
    }
    td_rowset_write(pool, kept->rows, slice);
    for (int64_t row = start; row < stop && kept->priorities; row++) {
        *td_sumtree_leaf(kept->priorities, kept->size + row - start) =
            *td_sumtree_leaf(entry->priorities, entry->first + row);
    }
    kept->size += stop - start;
    return true;
}

static bool copy_survivors(td_entry *entry, const td_rewind_effect *rewind, int64_t size,
                           td_arena *arena, survivors *kept)
{
    td_block_pool *pool = &entry->store->pool;
    td_part *parts = TD_ARENA_NEW(arena, td_part, 2 * entry->rows->forms.count);
    kept->rows = td_rowset_create(pool, entry->spec);
    kept->priorities = entry->priorities ? td_sumtree_create(pool->budget, size) : NULL;
    if (!parts || !kept->rows || (entry->priorities && !kept->priorities)) {
        return false;
    }
    td_rowset_parts(entry->rows, parts);
    for (int64_t row = 0, start = 0; row <= entry->size; row++) {
        if (row == entry->size || goes(entry, rewind, row)) {
            if (row > start && !keep(entry, start, row, parts, kept)) {
                return false;
            }
            start = row + 1;
        }
    }
    if (kept->priorities) {
        td_sumtree_raise(kept->priorities, entry->priorities->highest);
        td_sumtree_refresh(kept->priorities, 0, size);
    }
    return true;
}

td_code td_stage_rewind(td_change *change, td_entry *entry, td_rewind_effect rewind, td_error *err)
{
    int64_t lost = 0;
    for (int64_t row = 0; row < entry->size; row++) {
        lost += goes(entry, &rewind, row);
    }
    if (lost == 0) {
        return TD_OK;
    }
    change->outcome += lost;
    survivors *kept = td_arena_zeroed(change->arena, 1, sizeof *kept);
    td_effect *effect = kept ? td_stage_on(change, TD_EFFECT_REWIND, entry) : NULL;
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->rewind = rewind;
    effect->reserved = kept;
    return copy_survivors(entry, &rewind, entry->size - lost, change->arena, kept)
               ? TD_OK
               : td_fail_memory(err);
}

static void renumber(const td_entry *entry, const td_rewind_effect *rewind, int64_t size_after,
                     td_bookmark *bookmark)
{
    int64_t total = entry->first + entry->size, kept_before = 0;
    int64_t position = (int64_t)TD_MIN(bookmark->position, (uint64_t)total);
    for (int64_t row = 0; row < position - entry->first; row++) {
        kept_before += !goes(entry, rewind, row);
    }
    bookmark->id = bookmark->id == entry->id ? rewind->id : bookmark->id;
    bookmark->position = (uint64_t)kept_before;
    bookmark->missed += (uint64_t)(total - position - (size_after - kept_before));
}

/* A bookmark's length is fixed, so it changes in place, and a replay changes it again. */
static void renumber_bookmarks(td_entry *entry, const td_rewind_effect *rewind, int64_t size_after)
{
    const td_str prefix = TD_STR(TD_BOOKMARK_KEY_PREFIX);
    const size_t head = 2; /* of an encoded string this long */
    td_attrs attrs = td_attrset_view(entry->attrs);
    for (size_t i = 0; i < attrs.count; i++) {
        td_str key = attrs.items[i].key, value = attrs.items[i].value;
        td_bookmark bookmark;
        if (td_str_equal((td_str){key.data, TD_MIN(key.size, prefix.size)}, prefix) &&
            value.size > head &&
            td_bookmark_parse((td_str){value.data + head, value.size - head}, &bookmark)) {
            char text[TD_BOOKMARK_LENGTH + 1];
            renumber(entry, rewind, size_after, &bookmark);
            td_bookmark_format(&bookmark, text);
            memcpy((char *)value.data + head, text, TD_BOOKMARK_LENGTH);
        }
    }
}

void td_apply_rewind(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    const survivors *kept = effect->reserved;
    const int32_t *workers = td_metric_column(entry, TD_METRIC_WORKER);
    for (int64_t row = 0; row < entry->size; row++) {
        if (goes(entry, &effect->rewind, row)) {
            td_intmap_find(&entry->metric->steps, workers[row])->has_value = false;
        }
    }
    renumber_bookmarks(entry, &effect->rewind, kept->size);
    td_rowset_free(&store->pool, entry->rows);
    td_sumtree_free(store->config.budget, entry->priorities);
    entry->rows = kept->rows;
    entry->priorities = kept->priorities;
    entry->first = 0;
    entry->size = kept->size;
    entry->id = effect->rewind.id;
    td_metric_follow(entry->metric, td_metric_column(entry, TD_METRIC_WORKER),
                     td_metric_column(entry, TD_METRIC_STEP), entry->size);
    td_metric_rescan(entry);
    td_entry_touch(entry, effect->time, true);
}

void td_abandon_rewind(td_store *store, const td_effect *effect)
{
    const survivors *kept = effect->reserved;
    td_rowset_free(&store->pool, kept->rows);
    td_sumtree_free(store->config.budget, kept->priorities);
}
