#include <inttypes.h>

#include "base/name.h"
#include "store/stage.h"
#include "store/verify.h"

struct td_replay {
    td_store *store;
    td_arena arena;
    td_intmap entries; /* by key */
    td_limits limits;  /* to put back, as is the next */
    size_t memory_limit;
};

static td_budget *root_budget(const td_store *store)
{
    td_budget *budget = store->config.budget;
    return budget && budget->parent ? budget->parent : budget;
}

td_code td_replay_begin(td_store *store, td_replay **replay, td_error *err)
{
    td_replay *made = td_alloc(NULL, sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    *made = (td_replay){.store = store, .limits = store->config.limits};
    size_t most = SIZE_MAX / 2;
    store->config.limits =
        (td_limits){most, TD_RANK_CEILING - 1, TD_NESTING_MAX, most, most, most, most};
    td_budget *root = root_budget(store);
    if (root) {
        made->memory_limit = root->limit;
        root->limit = most;
    }
    *replay = made;
    return TD_OK;
}

void td_replay_end(td_replay *replay)
{
    td_store *store = replay->store;
    TD_LIST_FOREACH (link, &store->families[TD_ENTRIES].list) {
        td_entry *entry = TD_OWNER(link, td_entry, tracked.link);
        if (!entry->persist) {
            entry->id = td_random_next(&store->ids);
        }
    }
    store->config.limits = replay->limits;
    td_budget *root = root_budget(store);
    if (root) {
        root->limit = replay->memory_limit;
    }
    td_intmap_free(&replay->entries, NULL);
    td_arena_free(&replay->arena);
    td_free(NULL, replay, sizeof *replay);
}

static td_entry *find(const td_replay *replay, uint64_t key)
{
    const td_intmap_slot *slot = td_intmap_find(&replay->entries, (int64_t)key);
    return slot && slot->has_value ? (td_entry *)(intptr_t)slot->value : NULL;
}

static void forget(td_replay *replay, const td_entry *entry)
{
    td_intmap_find(&replay->entries, (int64_t)entry->key)->has_value = false;
}

const td_spec *td_replay_spec(const td_replay *replay, uint64_t key)
{
    const td_entry *entry = find(replay, key);
    return entry ? entry->spec : NULL;
}

static td_code unsound(const td_effect *effect, td_error *err)
{
    return td_fail(err, TD_ERR_INVALID, "an effect of type %d does not fit what came before it",
                   (int)effect->type);
}

static bool is_key(uint64_t key)
{
    return key > 0 && key < INT64_MAX;
}

static td_code replay_create(td_replay *replay, td_change *change, const td_effect *effect,
                             td_error *err)
{
    if (!is_key(effect->key) || find(replay, effect->key) ||
        !td_verify_definition(replay->store, effect->create)) {
        return unsound(effect, err);
    }
    td_intmap_slot *slot = td_intmap_claim(&replay->entries, NULL, (int64_t)effect->key);
    if (!slot) {
        return td_fail_memory(err);
    }
    td_entry *entry = NULL;
    TD_TRY(td_stage_create(change, effect->create, effect->key, 0, &entry, err));
    slot->value = (intptr_t)entry;
    slot->has_value = true;
    return TD_OK;
}

static td_code replay_on_rows(td_change *change, td_entry *entry, const td_effect *effect,
                              td_error *err)
{
    switch (effect->type) {
    case TD_EFFECT_APPEND:
        return td_verify_rows(entry, effect->append.rows, effect->append.count)
                   ? td_stage_append(change, entry, entry->spec, effect->append, err)
                   : unsound(effect, err);
    case TD_EFFECT_DRAIN:
        return td_prepare_drain(change, entry, effect->drain_count, err);
    case TD_EFFECT_PRIORITIES:
        return td_verify_priorities(entry, &effect->priorities)
                   ? td_stage_priorities(change, entry, effect->priorities, err)
                   : unsound(effect, err);
    case TD_EFFECT_REWIND:
        return entry->metric ? td_stage_rewind(change, entry, effect->rewind, err)
                             : unsound(effect, err);
    case TD_EFFECT_STEPS:
        return entry->metric ? td_stage_steps(change, entry, effect->steps, err)
                             : unsound(effect, err);
    default:
        return unsound(effect, err);
    }
}

static td_code replay_on_accumulator(td_change *change, td_entry *entry, const td_effect *effect,
                                     td_error *err)
{
    switch (effect->type) {
    case TD_EFFECT_ACCUMULATE:
        if (!td_verify_rows(entry, effect->accumulate.row, 1)) {
            return unsound(effect, err);
        }
        if (effect->accumulate.weight != 1) {
            TD_TRY(td_fold_check_weight(entry->op, effect->accumulate.weight, err));
        }
        return td_stage_accumulate(change, entry, entry->spec, effect->accumulate, err);
    case TD_EFFECT_TAKE:
        return td_prepare_take(change, entry, err);
    case TD_EFFECT_FOLD:
        return td_verify_fold(entry, &effect->fold)
                   ? td_stage_fold(change, entry, effect->fold, err)
                   : unsound(effect, err);
    default:
        return unsound(effect, err);
    }
}

static td_code replay_on_entry(td_replay *replay, td_change *change, const td_effect *effect,
                               td_error *err)
{
    td_entry *entry = find(replay, effect->key);
    if (!entry) {
        return td_fail(err, TD_ERR_NOT_FOUND, "no buffer has the key %" PRIu64, effect->key);
    }
    switch (effect->type) {
    case TD_EFFECT_SPEC:
        if (!td_verify_spec(entry, effect->spec)) {
            return unsound(effect, err);
        }
        TD_TRY(td_entry_check_rows(entry, (td_member_keys){0}, effect->spec, change->arena, err));
        return td_stage_spec(change, entry, effect->spec, err);
    case TD_EFFECT_ATTRS:
        return td_verify_attrs(effect->attrs) ? td_stage_attrs(change, entry, effect->attrs, err)
                                              : unsound(effect, err);
    case TD_EFFECT_DELETE:
        TD_TRY(td_prepare_delete(change, td_entry_name(entry), err));
        forget(replay, entry);
        return TD_OK;
    default:
        return entry->kind == TD_KIND_ACCUMULATOR
                   ? replay_on_accumulator(change, entry, effect, err)
                   : replay_on_rows(change, entry, effect, err);
    }
}

static td_code replay_on_run(td_replay *replay, td_change *change, const td_effect *effect,
                             td_error *err)
{
    TD_TRY(td_name_check(effect->run.name, err));
    if (effect->type == TD_EFFECT_RUN) {
        return td_verify_attrs(effect->run.attrs) ? td_stage_run(change, effect->run, err)
                                                  : unsound(effect, err);
    }
    td_run *run = td_run_find(replay->store, effect->run.name);
    if (!run) {
        return unsound(effect, err);
    }
    TD_TRY(td_prepare_delete_run(change, effect->run.name, err));
    TD_LIST_FOREACH (link, &run->metrics) {
        forget(replay, TD_OWNER(link, td_entry, siblings));
    }
    return TD_OK;
}

static td_code replay_on_writer(td_change *change, const td_effect *effect, td_error *err)
{
    td_writer_state state = {.id = effect->writer.id};
    if (effect->type != TD_EFFECT_FORGET_WRITER) {
        state.last = effect->writer.last;
        state.outcome = effect->writer.outcome;
    }
    if (effect->type == TD_EFFECT_WRITER) {
        state.refusals = effect->writer.refusals;
    }
    if (!td_verify_refusals(&state.refusals)) {
        return unsound(effect, err);
    }
    td_writer *writer = NULL;
    TD_TRY(td_writer_attach(change->store, state.id, &writer, err));
    td_code code = td_stage_writer(change, effect->type, writer, state, err);
    td_change_apply(change);
    td_writer_detach(change->store, writer);
    return code;
}

static td_code stage(td_replay *replay, td_change *change, const td_effect *effect, td_error *err)
{
    switch (effect->type) {
    case TD_EFFECT_CREATE:
        return replay_create(replay, change, effect, err);
    case TD_EFFECT_RUN:
    case TD_EFFECT_DELETE_RUN:
        return replay_on_run(replay, change, effect, err);
    case TD_EFFECT_WRITER_MARK:
    case TD_EFFECT_WRITER:
    case TD_EFFECT_FORGET_WRITER:
        return replay_on_writer(change, effect, err);
    case TD_EFFECT_RENEW_IDS:
        TD_TRY(td_prepare_renew_ids(change, err));
        change->last->salt = effect->salt;
        return TD_OK;
    case TD_EFFECT_NEXT_KEY:
        if (!is_key(effect->key)) {
            return unsound(effect, err);
        }
        replay->store->next_key = TD_MAX(replay->store->next_key, effect->key);
        return TD_OK;
    default:
        return replay_on_entry(replay, change, effect, err);
    }
}

td_code td_replay_apply(td_replay *replay, const td_effect *effect, td_error *err)
{
    td_change change = {.store = replay->store, .arena = &replay->arena, .now = effect->time};
    td_code code = stage(replay, &change, effect, err);
    if (code == TD_OK) {
        td_change_apply(&change);
    } else {
        td_change_abandon(&change);
    }
    td_arena_reset(&replay->arena);
    return code;
}
