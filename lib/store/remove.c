/* Carries out what a rewind comes to. It costs what lies from the first removed row on. */
#include "base/bookmark.h"
#include "store/entry.h"
#include "store/family.h"
#include "store/metric.h"
#include "store/resting.h"
#include "store/rewind.h"
#include "store/stage.h"

typedef struct survivors {
    td_resting *resting;
    td_sumtree *priorities;
} survivors;

int64_t td_position_after(const td_entry *entry, const td_remove_effect *remove, int64_t position)
{
    int64_t kept = TD_MAX(position - entry->first, 0);
    for (size_t i = 0; i < remove->range_count && remove->ranges[i].start < position; i++) {
        kept -= TD_MIN(remove->ranges[i].stop, position) - remove->ranges[i].start;
    }
    return kept;
}

static bool keep_priorities(const td_entry *entry, const td_remove_effect *remove, survivors *kept)
{
    int64_t size = td_position_after(entry, remove, td_entry_end(entry)), position = entry->first;
    if (!(kept->priorities = td_sumtree_create(entry->store->config.budget, size))) {
        return false;
    }
    const td_row_range *next = remove->ranges;
    for (int64_t row = 0; row < size; row++, position++) {
        for (; next < remove->ranges + remove->range_count && next->start == position; next++) {
            position = next->stop;
        }
        *td_sumtree_leaf(kept->priorities, row) = *td_sumtree_leaf(entry->priorities, position);
    }
    td_sumtree_raise(kept->priorities, entry->priorities->highest);
    td_sumtree_refresh(kept->priorities, 0, size);
    return true;
}

static bool keep_chunks(const td_entry *entry, const td_remove_effect *remove, survivors *kept)
{
    const td_resting *old = entry->resting;
    td_chunk_list lists[] = {{old->rest.chunks, remove->kept_chunks},
                             {remove->chunks.items, remove->chunks.count}};
    td_last_row last = remove->ranges[0].start < old->rest.end ? remove->chunks.last : old->last;
    td_resting *made = kept->resting =
        td_resting_of_chunks(entry->store, lists, TD_COUNT(lists), last);
    if (made) {
        for (size_t i = 0; i < remove->kept_chunks; i++) {
            ((td_chunk *)made->rest.chunks)[i].first -= entry->first;
        }
        made->rest.end = td_position_after(entry, remove, old->rest.end);
    }
    return made != NULL;
}

/* The first row in memory that goes, counted from the first there. -1 if none does. */
static int64_t first_removed_in_memory(const td_entry *entry, const td_remove_effect *remove)
{
    int64_t first = td_entry_memory_first(entry);
    for (size_t i = 0; i < remove->range_count; i++) {
        if (remove->ranges[i].stop > first) {
            return TD_MAX(remove->ranges[i].start - first, 0);
        }
    }
    return -1;
}

td_code td_stage_remove(td_change *change, td_entry *entry, const td_remove_effect *remove,
                        td_error *err)
{
    survivors *kept = td_arena_zeroed(change->arena, 1, sizeof *kept);
    td_effect *effect = kept ? td_stage_on(change, TD_EFFECT_REMOVE, entry) : NULL;
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->remove = remove;
    effect->reserved = kept;
    change->outcome += entry->size - td_position_after(entry, remove, td_entry_end(entry));
    /* A snapshot must take its hold on the rows before they are made private, not after. */
    td_family_preserve(change->store, TD_ENTRIES, &entry->tracked);
    int64_t row = first_removed_in_memory(entry, remove);
    bool reserved =
        (row < 0 || td_rowset_make_private(&change->store->pool, entry->rows, row)) &&
        (!entry->priorities || keep_priorities(entry, remove, kept)) &&
        (remove->kept_chunks + remove->chunks.count == 0 || keep_chunks(entry, remove, kept)) &&
        td_metric_claim(entry, remove->steps.workers, (int64_t)remove->steps.count);
    return reserved ? TD_OK : td_fail_memory(err);
}

static void renumber(const td_entry *entry, const td_remove_effect *remove, td_bookmark *bookmark)
{
    int64_t total = td_entry_end(entry), size_after = td_position_after(entry, remove, total);
    int64_t position = (int64_t)TD_MIN(bookmark->position, (uint64_t)total);
    int64_t kept_before = td_position_after(entry, remove, position);
    bookmark->id = bookmark->id == entry->id ? remove->id : bookmark->id;
    bookmark->position = (uint64_t)kept_before;
    bookmark->missed += (uint64_t)(total - position - (size_after - kept_before));
}

/* A bookmark's length is fixed, so it changes in place, and a replay changes it again. */
static void renumber_bookmarks(td_entry *entry, const td_remove_effect *remove)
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
            renumber(entry, remove, &bookmark);
            td_bookmark_format(&bookmark, text);
            memcpy((char *)value.data + head, text, TD_BOOKMARK_LENGTH);
        }
    }
}

static void reset_steps(td_metric *metric, const td_remove_effect *remove)
{
    for (size_t i = 0; i < remove->worker_count; i++) {
        td_intmap_slot *slot = td_intmap_find(&metric->steps, remove->workers[i]);
        if (slot) {
            slot->has_value = false;
        }
    }
    td_metric_follow(metric, remove->steps.workers, remove->steps.steps,
                     (int64_t)remove->steps.count);
}

void td_apply_remove(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    td_metric *metric = entry->metric;
    const td_remove_effect *remove = effect->remove;
    const survivors *kept = effect->reserved;
    int64_t memory_first = td_entry_memory_first(entry),
            row = first_removed_in_memory(entry, remove);
    reset_steps(metric, remove);
    renumber_bookmarks(entry, remove);
    if (row >= 0) {
        td_metric_cut_digests(entry, memory_first + row);
        td_rowset_remove(&store->pool, entry->rows, entry->size - entry->unloaded, remove->ranges,
                         remove->range_count, -memory_first);
    }
    metric->leaves.first = td_position_after(
        entry, remove, metric->leaves.count ? metric->leaves.first : memory_first);
    entry->unloaded = td_position_after(entry, remove, memory_first);
    entry->size = td_position_after(entry, remove, td_entry_end(entry));
    entry->first = 0;
    entry->id = remove->id;
    td_entry_set_resting(entry, kept->resting);
    td_sumtree_free(store->config.budget, entry->priorities);
    entry->priorities = kept->priorities;
    td_summary_forget(entry);
    td_metric_keep_digests(entry);
    td_entry_touch(entry, effect->time, true);
}

void td_abandon_remove(td_store *store, const td_effect *effect)
{
    const survivors *kept = effect->reserved;
    td_resting_free(store, kept->resting);
    td_sumtree_free(store->config.budget, kept->priorities);
}
