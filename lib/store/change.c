#include "store/errand.h"
#include "store/snapshot.h"
#include "store/stage.h"

static const struct {
    td_effect_step *apply, *abandon;
    td_effect_growth growth;
} steps[] = {
#define X(name, number, subject, growth, apply, abandon, replay)                                   \
    [number] = {apply, abandon, growth},
    TD_EFFECT_TYPES(X)
#undef X
};

void td_change_apply(td_change *change)
{
    for (const td_effect *effect = change->first; effect; effect = effect->next) {
        if (TD_UNLIKELY(change->store->snapshot)) {
            td_snapshot_precede(change->store->snapshot, effect);
        }
        steps[effect->type].apply(change->store, effect);
    }
    change->first = change->last = NULL;
}

void td_store_expend(td_store *store, td_str bytes)
{
    store->pool.expendable = bytes;
}

td_block_pool *td_store_pool(td_store *store)
{
    return &store->pool;
}

/* Last first, since an effect may lean on what an earlier one reserved. */
void td_change_abandon(td_change *change)
{
    td_effect *reversed = NULL;
    for (td_effect *effect = change->first, *next = NULL; effect; effect = next) {
        next = effect->next;
        effect->next = reversed;
        reversed = effect;
    }
    for (; reversed; reversed = reversed->next) {
        if (steps[reversed->type].abandon) {
            steps[reversed->type].abandon(change->store, reversed);
        }
    }
    change->first = change->last = NULL;
}

bool td_change_leave_out(td_change *change, td_effect *kept, const td_error *refusal)
{
    if (refusal->code == TD_POSTPONED || refusal->code == TD_ERR_IO ||
        td_error_is_memory(refusal)) {
        return false;
    }
    td_effect **link = kept ? &kept->next : &change->first;
    td_change_abandon(&(td_change){.store = change->store, .first = *link});
    *link = NULL;
    change->last = kept;
    if (!change->left_out) {
        change->left_out = td_arena_copy(change->arena, refusal, sizeof *refusal);
    }
    return change->left_out != NULL;
}

bool td_change_is_journalled(const td_change *change)
{
    const td_effect *effect = change->first;
    while (effect && !effect->journalled) {
        effect = effect->next;
    }
    return effect != NULL;
}

bool td_change_only_frees(const td_change *change)
{
    const td_effect *effect = change->first;
    while (effect && steps[effect->type].growth == TD_ADDS_NOTHING) {
        effect = effect->next;
    }
    return effect == NULL;
}
