#include <inttypes.h>
#include <math.h>

#include "store/entry.h"
#include "store/read.h"
#include "store/stage.h"
#include "store/windows.h"

td_code td_stage_priorities(td_change *change, td_entry *entry, td_priorities_effect priorities,
                            td_error *err)
{
    td_effect *effect = td_stage_on(change, TD_EFFECT_PRIORITIES, entry);
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->priorities = priorities;
    if (!entry->priorities) {
        effect->reserved = td_sumtree_create(change->store->config.budget, entry->size);
    }
    return entry->priorities || effect->reserved ? TD_OK : td_fail_memory(err);
}

void td_apply_priorities(td_store *store, const td_effect *effect)
{
    (void)store;
    td_entry *entry = effect->target;
    const td_priorities_effect *given = &effect->priorities;
    if (effect->reserved) {
        entry->priorities = effect->reserved;
        td_sumtree_fill(entry->priorities, entry->first, entry->size, 1);
    }
    td_sumtree *tree = entry->priorities;
    td_sumtree_raise(tree, given->highest);
    for (size_t i = 0; i < given->count; i++) {
        if (given->positions) {
            td_sumtree_fill(tree, given->positions[i], 1, given->values[i]);
        } else {
            *td_sumtree_leaf(tree, given->first + (int64_t)i) = given->values[i];
        }
    }
    if (!given->positions) {
        td_sumtree_refresh(tree, given->first, (int64_t)given->count);
    }
    if (entry->windows) {
        td_windows_reweigh(entry, given);
    }
    td_entry_reweigh(entry);
}

void td_abandon_priorities(td_store *store, const td_effect *effect)
{
    td_sumtree_free(store->config.budget, effect->reserved);
}

static td_code check(const td_entry *entry, const int64_t *positions, const double *priorities,
                     size_t count, td_error *err)
{
    int64_t total = entry->first + entry->size;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(priorities[i]) || priorities[i] < 0) {
            return td_fail(err, TD_ERR_INVALID, "expected a finite priority of at least 0, got %g",
                           priorities[i]);
        }
        if (positions[i] < 0 || positions[i] >= total) {
            return td_fail(err, TD_ERR_RANGE,
                           "expected a position from 0 to below %" PRId64 ", got %" PRId64, total,
                           positions[i]);
        }
    }
    return TD_OK;
}

static td_code set_priorities(td_change *change, td_entry *entry, const int64_t *positions,
                              const double *priorities, size_t count, td_error *err)
{
    TD_TRY(td_entry_check_kind(entry, TD_KINDS_WITH_ROWS, err));
    TD_TRY(check(entry, positions, priorities, count, err));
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

td_code td_entry_sample(td_entry *entry, const td_sample_options *options, size_t max_size,
                        td_arena *arena, td_draws *draws, td_error *err)
{
    /* What no priorities could make possible is refused as a uniform sample would be. */
    bool weighted = options->prioritized && entry->priorities && entry->size > 0 &&
                    options->count > 0 && (options->replace || options->count <= entry->size);
    td_code code = weighted ? td_sumtree_sample(entry->priorities, entry->first, options, max_size,
                                                arena, draws, err)
                            : td_sample_uniform(entry->size, options, max_size, arena, draws, err);
    return td_name_error(td_entry_name(entry), code, err);
}
