#include "store/family.h"
#include "store/stage.h"

static const struct {
    td_effect_step *apply, *abandon;
    bool frees;
} steps[] = {
    [TD_EFFECT_CREATE] = {td_apply_create, td_abandon_create, false},
    [TD_EFFECT_SPEC] = {td_apply_spec, td_abandon_spec, false},
    [TD_EFFECT_APPEND] = {td_apply_append, td_abandon_append, false},
    [TD_EFFECT_DRAIN] = {td_apply_drain, NULL, true},
    [TD_EFFECT_ATTRS] = {td_apply_attrs, td_abandon_attrs, false},
    [TD_EFFECT_DELETE] = {td_apply_delete, NULL, true},
    [TD_EFFECT_ACCUMULATE] = {td_apply_accumulate, td_abandon_fold, false},
    [TD_EFFECT_TAKE] = {td_apply_take, NULL, true},
    [TD_EFFECT_PRIORITIES] = {td_apply_priorities, td_abandon_priorities, false},
    [TD_EFFECT_REWIND] = {td_apply_rewind, td_abandon_rewind, false},
    [TD_EFFECT_RUN] = {td_apply_run, td_abandon_run, false},
    [TD_EFFECT_DELETE_RUN] = {td_apply_delete_run, NULL, true},
    [TD_EFFECT_WRITER_MARK] = {td_apply_writer_mark, NULL, true},
    [TD_EFFECT_WRITER] = {td_apply_writer, td_abandon_writer, false},
    [TD_EFFECT_FORGET_WRITER] = {td_apply_writer, NULL, true},
    [TD_EFFECT_RENEW_IDS] = {td_apply_renew_ids, NULL, false},
    [TD_EFFECT_FOLD] = {td_apply_fold, td_abandon_fold, false},
    [TD_EFFECT_STEPS] = {td_apply_steps, NULL, false},
};

void td_change_apply(td_change *change)
{
    for (const td_effect *effect = change->first; effect; effect = effect->next) {
        if (effect->key) {
            td_family_preserve(change->store, TD_ENTRIES, &((td_entry *)effect->target)->tracked);
        }
        steps[effect->type].apply(change->store, effect);
    }
    change->first = change->last = NULL;
}

void td_store_expend(td_store *store, td_str bytes)
{
    store->pool.expendable = bytes;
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
    while (effect && steps[effect->type].frees) {
        effect = effect->next;
    }
    return effect == NULL;
}
