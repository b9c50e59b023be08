/* Applies a journal's effects to a store, one at a time, with the store's limits lifted. */
#include "store/replay_stage.h"
#include "store/verify.h"

td_code td_replay_begin(td_store *store, td_replay **replay, td_error *err)
{
    td_replay *made = td_alloc(NULL, sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    *made = (td_replay){.store = store, .limits = store->config.limits};
    size_t most = SIZE_MAX / 2;
    store->replaying = true;
    store->config.limits = (td_limits){most, TD_RANK_CEILING - 1,    TD_NESTING_MAX, most, most,
                                       most, made->limits.max_memory};
    td_budget *root = td_budget_root(store->config.budget);
    if (root) {
        made->memory_limit = root->limit;
        root->limit = most;
    }
    *replay = made;
    return TD_OK;
}

void td_replay_overflow_to(td_replay *replay, td_overflow *overflow)
{
    overflow->store = replay->store;
    replay->overflow = replay->store->disk.path[0] ? overflow : NULL;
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
    store->replaying = false;
    td_budget *root = td_budget_root(store->config.budget);
    if (root) {
        root->limit = replay->memory_limit;
    }
    td_intmap_free(&replay->entries, NULL);
    td_arena_free(&replay->arena);
    td_free(NULL, replay, sizeof *replay);
}

td_entry *td_replay_entry(const td_replay *replay, uint64_t key)
{
    const td_intmap_slot *slot = td_intmap_find(&replay->entries, (int64_t)key);
    return slot && slot->has_value ? (td_entry *)(intptr_t)slot->value : NULL;
}

const td_spec *td_replay_spec(const td_replay *replay, uint64_t key)
{
    const td_entry *entry = td_replay_entry(replay, key);
    return entry ? entry->spec : NULL;
}

static td_code apply(td_replay *replay, const td_effect *effect, td_error *err)
{
    td_change change = {.store = replay->store, .arena = &replay->arena, .now = effect->time};
    td_code code = td_replay_stage(replay, &change, effect, err);
    if (code == TD_OK) {
        td_change_apply(&change);
    } else {
        td_change_abandon(&change);
    }
    td_arena_reset(&replay->arena);
    return code;
}

static bool is_too_large(const td_replay *replay, const td_append_effect *append)
{
    return append->count > 1 && td_value_size(append->rows) > td_overflow_step(replay->overflow);
}

/* The rows have been verified. Halving finds slices that fit even if the rows vary in size. */
static td_code append_in_halves(td_replay *replay, const td_effect *whole, td_error *err)
{
    const int64_t cuts[] = {0, whole->append.count / 2, whole->append.count};
    td_arena arena = {0};
    td_code code = TD_OK;
    for (size_t i = 0; code == TD_OK && i < 2; i++) {
        td_value rows;
        td_effect half = *whole;
        half.append = (td_append_effect){&rows, cuts[i + 1] - cuts[i]};
        code = td_value_slice(whole->append.rows, cuts[i], cuts[i + 1], &arena, &rows, err);
        code = code == TD_OK ? td_replay_apply(replay, &half, err) : code;
    }
    td_arena_free(&arena);
    return code;
}

td_code td_replay_apply(td_replay *replay, const td_effect *effect, td_error *err)
{
    if (!replay->overflow || effect->type != TD_EFFECT_APPEND) {
        return apply(replay, effect, err);
    }
    const td_append_effect *append = &effect->append;
    if (!is_too_large(replay, append)) {
        TD_TRY(apply(replay, effect, err));
        td_overflow_relieve(replay->overflow);
        return TD_OK;
    }
    const td_entry *entry = td_replay_entry(replay, effect->key);
    return entry && td_verify_rows(entry, append->rows, append->count)
               ? append_in_halves(replay, effect, err)
               : apply(replay, effect, err); /* which says what is wrong */
}
