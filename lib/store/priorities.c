#include "store/priorities.h"

#include <inttypes.h>
#include <math.h>

#include "store/entry.h"
#include "store/read.h"
#include "store/stage.h"
#include "store/windows.h"

/* Of a row that is given none, and so of every row while there is no tree. */
static double new_priority(const td_entry *entry)
{
    const td_setting *setting = &td_entry_settings(entry)->new_priority;
    if (setting->given && !setting->text.data) {
        return setting->number;
    }
    if (!entry->priorities) {
        return 1;
    }
    double held = td_sumtree_most(entry->priorities);
    return !setting->given ? entry->priorities->highest : held > 0 ? held : 1;
}

static void fill_new(td_sumtree *tree, int64_t first, int64_t count, double priority)
{
    td_sumtree_raise(tree, priority);
    td_sumtree_fill(tree, first, count, priority);
}

static void adopt(td_entry *entry, td_sumtree *blank)
{
    fill_new(blank, entry->first, entry->size, new_priority(entry));
    entry->priorities = blank;
}

bool td_priorities_reserve(td_entry *entry, int64_t size)
{
    td_budget *budget = entry->store->config.budget;
    if (entry->priorities) {
        return (size_t)size <= entry->priorities->capacity ||
               td_sumtree_resize(budget, &entry->priorities, entry->first, entry->size, size);
    }
    if (new_priority(entry) == 1) {
        return true;
    }
    td_sumtree *tree = td_sumtree_create(budget, size);
    if (tree) {
        adopt(entry, tree);
    }
    return tree != NULL;
}

void td_priorities_append(td_entry *entry, int64_t evicted, td_row_range added)
{
    /* Evicted rows still count, so that many rows at once get what they would one by one. */
    double priority = new_priority(entry);
    td_sumtree_fill(entry->priorities, entry->first, evicted, 0);
    fill_new(entry->priorities, added.start, added.stop - added.start, priority);
}

/* `size` is what the entry's will be by then. */
static td_code stage(td_change *change, td_entry *entry, int64_t size,
                     td_priorities_effect priorities, td_error *err)
{
    td_effect *effect = td_stage_on(change, TD_EFFECT_PRIORITIES, entry);
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->priorities = priorities;
    if (!entry->priorities) {
        effect->reserved = td_sumtree_create(change->store->config.budget, size);
    }
    return entry->priorities || effect->reserved ? TD_OK : td_fail_memory(err);
}

td_code td_stage_priorities(td_change *change, td_entry *entry, td_priorities_effect priorities,
                            td_error *err)
{
    return stage(change, entry, entry->size, priorities, err);
}

void td_apply_priorities(td_store *store, const td_effect *effect)
{
    (void)store;
    td_entry *entry = effect->target;
    const td_priorities_effect *given = &effect->priorities;
    if (effect->reserved) {
        adopt(entry, effect->reserved);
    }
    td_sumtree *tree = entry->priorities;
    td_sumtree_raise(tree, given->highest);
    if (given->positions) {
        td_sumtree_set(tree, given->positions, given->values, given->count);
    } else {
        for (size_t i = 0; i < given->count; i++) {
            *td_sumtree_leaf(tree, given->first + (int64_t)i) = given->values[i];
        }
        td_sumtree_refresh(tree, given->first, (int64_t)given->count);
    }
    if (entry->windows) {
        td_windows_reweigh(entry, given);
    }
    td_entry_reweigh(entry);
    td_entry_stir(entry);
}

void td_abandon_priorities(td_store *store, const td_effect *effect)
{
    td_sumtree_free(store->config.budget, effect->reserved);
}

static td_code check_priority(double priority, td_error *err)
{
    return isfinite(priority) && priority >= 0
               ? TD_OK
               : td_fail(err, TD_ERR_INVALID, "expected a finite priority of at least 0, got %g",
                         priority);
}

static td_code check_position(const td_entry *entry, int64_t position, td_error *err)
{
    return position >= 0 && position < td_entry_end(entry)
               ? TD_OK
               : td_fail(err, TD_ERR_RANGE,
                         "expected a position from 0 to below %" PRId64 ", got %" PRId64,
                         td_entry_end(entry), position);
}

td_code td_entry_check_priorities(const td_entry *entry, const int64_t *positions,
                                  const double *priorities, size_t count, td_error *err)
{
    for (size_t i = 0; i < count; i++) {
        TD_TRY(check_priority(priorities[i], err));
        TD_TRY(check_position(entry, positions[i], err));
    }
    return TD_OK;
}

td_code td_stage_new_priorities(td_change *change, td_entry *entry, td_new_priorities given,
                                int64_t count, int64_t size, td_error *err)
{
    if (given.for_each && given.count != (size_t)count) {
        return td_fail(err, TD_ERR_SHAPE,
                       "inconsistent shape: %" PRId64 " rows, but %zu priorities", count,
                       given.count);
    }
    int64_t stored = TD_MIN(count, size);
    double *values = TD_ARENA_NEW(change->arena, double, (size_t)stored);
    if (!values) {
        return td_fail_memory(err);
    }
    td_priorities_effect effect = {.first = td_entry_end(entry) + count - stored,
                                   .values = values,
                                   .count = (size_t)stored,
                                   .highest = entry->priorities ? entry->priorities->highest : 1};
    for (size_t i = 0; i < given.count; i++) {
        TD_TRY(check_priority(given.values[i], err));
        effect.highest = TD_MAX(effect.highest, given.values[i]);
    }
    for (int64_t i = 0; i < stored; i++) {
        values[i] = given.values[given.for_each ? count - stored + i : 0];
    }
    return stored > 0 ? stage(change, entry, size, effect, err) : TD_OK;
}

static td_code set_priorities(td_change *change, td_entry *entry, const int64_t *positions,
                              const double *priorities, size_t count, td_error *err)
{
    TD_TRY(td_entry_check_kind(entry, TD_KINDS_WITH_ROWS, err));
    TD_TRY(td_entry_check_priorities(entry, positions, priorities, count, err));
    int64_t *held = TD_ARENA_NEW(change->arena, int64_t, count);
    double *values = TD_ARENA_NEW(change->arena, double, count);
    if (!held || !values) {
        return td_fail_memory(err);
    }
    td_priorities_effect effect = {.positions = held,
                                   .values = values,
                                   .highest = entry->priorities ? entry->priorities->highest : 1};
    for (size_t i = 0; i < count; i++) {
        if (positions[i] >= entry->first) {
            held[effect.count] = positions[i];
            values[effect.count++] = priorities[i];
            effect.highest = TD_MAX(effect.highest, priorities[i]);
        }
    }
    return effect.count > 0 ? td_stage_priorities(change, entry, effect, err) : TD_OK;
}

td_code td_prepare_set_priorities(td_change *change, td_entry *entry, const int64_t *positions,
                                  const double *priorities, size_t count, td_error *err)
{
    td_code code = set_priorities(change, entry, positions, priorities, count, err);
    return td_prepared(change, td_entry_name(entry), code, err);
}

td_code td_entry_priorities(td_entry *entry, const int64_t *positions, size_t count,
                            double *priorities, td_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (check_position(entry, positions[i], err) != TD_OK) {
            return td_name_error(td_entry_name(entry), err->code, err);
        }
        priorities[i] = positions[i] < entry->first ? NAN
                        : entry->priorities ? *td_sumtree_leaf(entry->priorities, positions[i])
                                            : new_priority(entry);
    }
    return TD_OK;
}

void td_first_priorities_free(td_store *store, td_first_priorities *making)
{
    td_sumtree_free(store->config.budget, making->tree);
    making->tree = NULL;
}

td_code td_entry_begin_priorities(td_entry *entry, td_first_priorities *making, int64_t most,
                                  bool *done, td_error *err)
{
    *done = entry->priorities != NULL;
    if (*done || (making->tree && making->tree->capacity < (size_t)entry->size)) {
        td_first_priorities_free(entry->store, making);
        return TD_OK;
    }
    if (!making->tree) {
        *making = (td_first_priorities){td_sumtree_create(entry->store->config.budget, entry->size),
                                        entry->first, entry->first};
        return making->tree ? TD_OK : td_fail_memory(err);
    }
    /* Rows may have come and gone since the last step. */
    td_sumtree_fill(making->tree, making->first, TD_MIN(entry->first, making->end) - making->first,
                    0);
    making->first = entry->first;
    int64_t start = TD_MAX(making->end, entry->first);
    making->end = start + TD_MIN(most, td_entry_end(entry) - start);
    fill_new(making->tree, start, making->end - start, new_priority(entry));
    if ((*done = making->end == td_entry_end(entry))) {
        entry->priorities = making->tree;
        making->tree = NULL;
        td_entry_reweigh(entry);
    }
    return TD_OK;
}

td_code td_entry_sample(td_entry *entry, const td_sample_options *options, size_t max_size,
                        td_arena *arena, td_draws *draws, td_error *err)
{
    /* What no priorities could make possible is refused as a uniform sample would be. */
    bool weighted = options->prioritized && entry->priorities && entry->size > 0 &&
                    options->count >= 0 && (options->replace || options->count <= entry->size);
    td_code code = weighted ? td_sumtree_sample(entry->priorities, entry->first, options, max_size,
                                                arena, draws, err)
                            : td_sample_uniform(entry->size, options, max_size, arena, draws, err);
    return td_name_error(td_entry_name(entry), code, err);
}
