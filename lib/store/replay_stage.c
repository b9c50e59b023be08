#include "store/replay_stage.h"

#include <inttypes.h>

#include "base/name.h"
#include "store/errand.h"
#include "store/expiry.h"
#include "store/life_state.h"
#include "store/verify.h"
#include "tensor/named.h"

static void forget(td_replay *replay, const td_entry *entry)
{
    td_intmap_find(&replay->entries, (int64_t)entry->key)->has_value = false;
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

/* Each replay_ function checks an effect of its type and stages it. */
typedef struct replaying {
    td_replay *replay;
    td_change *change;
    td_entry *entry; /* that the effect's key names, which is of a kind that suits its subject */
} replaying;

static td_code replay_create(const replaying *on, const td_effect *effect, td_error *err)
{
    td_replay *replay = on->replay;
    if (!is_key(effect->key) || td_replay_entry(replay, effect->key) ||
        !td_verify_definition(replay->store, effect->create)) {
        return unsound(effect, err);
    }
    TD_TRY(td_named_check_spec(effect->create->spec, err));
    td_intmap_slot *slot = td_intmap_claim(&replay->entries, NULL, (int64_t)effect->key);
    if (!slot) {
        return td_fail_memory(err);
    }
    td_entry *entry = NULL;
    TD_TRY(td_stage_create(on->change, effect->create, effect->key, 0, &entry, err));
    slot->value = (intptr_t)entry;
    slot->has_value = true;
    return TD_OK;
}

static td_code replay_spec(const replaying *on, const td_effect *effect, td_error *err)
{
    if (!td_verify_spec(on->entry, effect->spec)) {
        return unsound(effect, err);
    }
    TD_TRY(td_named_check_spec(effect->spec, err));
    TD_TRY(
        td_entry_check_rows(on->entry, (td_member_keys){0}, effect->spec, on->change->arena, err));
    return td_stage_spec(on->change, on->entry, effect->spec, err);
}

static td_code replay_append(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_verify_rows(on->entry, effect->append.rows, effect->append.count)
               ? td_stage_append(on->change, on->entry, on->entry->spec, effect->append, err)
               : unsound(effect, err);
}

static td_code replay_drain(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_prepare_drain(on->change, on->entry, effect->drain_count, err);
}

static td_code replay_max_rows(const replaying *on, const td_effect *effect, td_error *err)
{
    return effect->max_rows >= 0
               ? td_prepare_set_max_rows(on->change, on->entry, effect->max_rows, err)
               : unsound(effect, err);
}

static td_code replay_ttl(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_prepare_set_ttl(on->change, on->entry, effect->ttl.seconds, err);
}

static td_code replay_run_ttl(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_prepare_set_run_ttl(on->change, effect->ttl.run, effect->ttl.seconds, err);
}

static td_code replay_loans(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_loans_fit(on->entry, effect->loans)
               ? td_stage_loans(on->change, on->entry, effect->loans, err)
               : unsound(effect, err);
}

static td_code replay_drawn(const replaying *on, const td_effect *effect, td_error *err)
{
    return effect->drawn >= 0 ? td_stage_drawn(on->change, on->entry, effect->drawn, err)
                              : unsound(effect, err);
}

static td_code replay_attrs(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_verify_attrs(effect->attrs)
               ? td_stage_attrs(on->change, on->entry, effect->attrs, err)
               : unsound(effect, err);
}

static td_code replay_delete(const replaying *on, const td_effect *effect, td_error *err)
{
    (void)effect;
    TD_TRY(td_prepare_delete(on->change, td_entry_name(on->entry), err));
    forget(on->replay, on->entry);
    return TD_OK;
}

static td_code replay_accumulate(const replaying *on, const td_effect *effect, td_error *err)
{
    if (on->entry->op == TD_OP_QUANTILES || !td_verify_rows(on->entry, effect->accumulate.row, 1)) {
        return unsound(effect, err);
    }
    if (effect->accumulate.weight != 1) {
        TD_TRY(td_fold_check_weight(on->entry->op, effect->accumulate.weight, err));
    }
    return td_stage_accumulate(on->change, on->entry, on->entry->spec, effect->accumulate, err);
}

static td_code replay_scatter(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_scatter_is_sound(effect->scatter, on->entry->spec, on->entry->op)
               ? td_stage_scatter(on->change, on->entry, on->entry->spec, effect->scatter, err)
               : unsound(effect, err);
}

static td_code replay_sketch(const replaying *on, const td_effect *effect, td_error *err)
{
    return on->entry->op == TD_OP_QUANTILES &&
                   effect->sketch.contributions >= (on->entry->size == 0) &&
                   td_sketch_is_sound(&effect->sketch.added)
               ? td_stage_sketch(on->change, on->entry, effect->sketch, err)
               : unsound(effect, err);
}

static td_code replay_take(const replaying *on, const td_effect *effect, td_error *err)
{
    (void)effect;
    return td_prepare_take(on->change, on->entry, err);
}

static td_code replay_priorities(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_verify_priorities(on->entry, &effect->priorities)
               ? td_stage_priorities(on->change, on->entry, effect->priorities, err)
               : unsound(effect, err);
}

/* A format 1 directory has rows at rest only if they were spilled while it was being read. */
static td_code replay_rewind(const replaying *on, const td_effect *effect, td_error *err)
{
    td_store *store = on->replay->store;
    td_list batch;
    td_list_init(&batch);
    td_code code = td_stage_rewind(on->change, on->entry, effect->rewind, err);
    if (td_errands_collect(store, code == TD_POSTPONED, &batch)) {
        td_errands_run(store, &batch);
        const td_list *last = store->disk.files.previous;
        td_errands_answer(store, &batch);
        if (on->replay->overflow) {
            td_overflow_note_files(on->replay->overflow, last);
        }
        code = td_stage_rewind(on->change, on->entry, effect->rewind, err);
        (code == TD_OK ? td_change_apply : td_change_abandon)(on->change);
        td_errands_collect(store, false, &batch);
    }
    return code;
}

static td_code replay_chunks(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_verify_chunks(on->entry, &effect->chunks)
               ? td_stage_chunks(on->change, on->entry, effect->chunks, err)
               : unsound(effect, err);
}

static td_code replay_streams(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_verify_streams(on->entry, effect->streams)
               ? td_stage_streams(on->change, on->entry, effect->streams, err)
               : unsound(effect, err);
}

static td_code replay_remove(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_verify_remove(on->entry, effect->remove)
               ? td_stage_remove(on->change, on->entry, effect->remove, err)
               : unsound(effect, err);
}

static td_code replay_run(const replaying *on, const td_effect *effect, td_error *err)
{
    TD_TRY(td_name_check(effect->run.name, err));
    return td_verify_attrs(effect->run.attrs) ? td_stage_run(on->change, effect->run, err)
                                              : unsound(effect, err);
}

static td_code replay_delete_run(const replaying *on, const td_effect *effect, td_error *err)
{
    TD_TRY(td_name_check(effect->run.name, err));
    td_run *run = td_run_find(on->replay->store, effect->run.name);
    if (!run) {
        return unsound(effect, err);
    }
    TD_TRY(td_prepare_delete_run(on->change, effect->run.name, err));
    TD_LIST_FOREACH (link, &run->metrics) {
        forget(on->replay, TD_OWNER(link, td_entry, siblings));
    }
    return TD_OK;
}

static td_code replay_life(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_stage_life_effect(on->change, effect->life, err);
}

static td_code replay_rename(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_stage_rename(on->change, on->entry, effect->rename, err);
}

static td_code replay_writer(const replaying *on, const td_effect *effect, td_error *err)
{
    td_change *change = on->change;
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

static td_code replay_renew_ids(const replaying *on, const td_effect *effect, td_error *err)
{
    TD_TRY(td_prepare_renew_ids(on->change, err));
    on->change->last->salt = effect->salt;
    return TD_OK;
}

static td_code replay_fold(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_verify_fold(on->entry, &effect->fold)
               ? td_stage_fold(on->change, on->entry, effect->fold, err)
               : unsound(effect, err);
}

static td_code replay_steps(const replaying *on, const td_effect *effect, td_error *err)
{
    return td_stage_steps(on->change, on->entry, effect->steps, err);
}

static td_code replay_next_key(const replaying *on, const td_effect *effect, td_error *err)
{
    if (!is_key(effect->key)) {
        return unsound(effect, err);
    }
    td_store *store = on->replay->store;
    store->next_key = TD_MAX(store->next_key, effect->key);
    return TD_OK;
}

/* 0 if the subject is no entry. */
static unsigned kinds_for(td_effect_subject subject)
{
    switch (subject) {
    case TD_ON_ENTRY:
        return TD_ALL_KINDS;
    case TD_ON_ROWS:
        return TD_KINDS_WITH_ROWS;
    case TD_ON_METRIC:
        return TD_KIND_METRIC;
    case TD_ON_ACCUMULATOR:
        return TD_KIND_ACCUMULATOR;
    case TD_ON_STORE:
    case TD_ON_RUN:
    case TD_ON_WRITER:
    case TD_ON_UNUSED_KEY:
        break;
    }
    return 0;
}

td_code td_replay_stage(td_replay *replay, td_change *change, const td_effect *effect,
                        td_error *err)
{
    static td_code (*const replays[])(const replaying *, const td_effect *, td_error *) = {
#define X(name, number, subject, growth, apply, abandon, replay) [number] = (replay),
        TD_EFFECT_TYPES(X)
#undef X
    };
    td_effect_subject subject = td_effect_subject_of(effect->type);
    unsigned kinds = kinds_for(subject);
    replaying on = {replay, change, kinds ? td_replay_entry(replay, effect->key) : NULL};
    if (kinds && !on.entry) {
        return td_fail(err, TD_ERR_NOT_FOUND, "no buffer has the key %" PRIu64, effect->key);
    }
    if (!subject || (kinds && !(on.entry->kind & kinds))) {
        return unsound(effect, err);
    }
    return replays[effect->type](&on, effect, err);
}
