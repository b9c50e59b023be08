/* The road that writes and replay share. Staging adds an effect to a change, and reserves what
 * applying it will need. It checks no rule and no limit, and on failure the caller abandons. */
#ifndef TD_STORE_STAGE_H
#define TD_STORE_STAGE_H

#include "store/state.h"

/* An effect on `target`, whose union is for the caller to fill. NULL when memory has run out. */
static inline td_effect *td_stage(td_change *change, td_effect_type type, void *target,
                                  bool journalled)
{
    td_effect *effect = TD_ARENA_NEW(change->arena, td_effect, 1);
    if (TD_LIKELY(effect)) {
        effect->next = NULL;
        effect->type = type;
        effect->journalled = journalled;
        effect->key = 0;
        effect->time = change->now;
        effect->target = target;
        effect->reserved = NULL;
        *(change->last ? &change->last->next : &change->first) = effect;
        change->last = effect;
    }
    return effect;
}

static inline td_effect *td_stage_on(td_change *change, td_effect_type type, td_entry *entry)
{
    td_entry_finish_chores(entry);
    bool journalled =
        td_effect_is_on_contents(type) ? entry->persist : td_entry_is_journalled(entry);
    td_effect *effect = td_stage(change, type, entry, journalled);
    if (TD_LIKELY(effect)) {
        effect->key = entry->key;
    }
    return effect;
}

/* Ends a prepare call. On failure it abandons the change, and puts `name` in the message. */
static inline td_code td_prepared(td_change *change, td_str name, td_code code, td_error *err)
{
    if (TD_LIKELY(code == TD_OK)) {
        return TD_OK;
    }
    td_change_abandon(change);
    return name.data ? td_name_error(name, code, err) : code;
}

/* Gives a definition its id, creation time and default capacity, holds it to max_buffers, and
 * stages it under a new key. `update` is merged into its attrs. */
td_code td_stage_new_entry(td_change *change, td_definition definition, td_attrs update,
                           uint64_t owner, td_entry **entry, td_error *err);

/* td_prepare_create, which also gives the entry. */
td_code td_stage_definition(td_change *change, td_str name, const td_spec *spec,
                            const td_create_options *options, td_entry **entry, td_error *err);

/* Merges `update` into the entry's attrs, within max_attrs. */
td_code td_stage_attrs_update(td_change *change, td_entry *entry, td_attrs update, td_error *err);

/* Finds a run, or stages a new one within max_buffers. */
td_code td_stage_run_if_missing(td_change *change, td_str name, td_error *err);

/* Settles the spec if the rows did, and appends them if there are any. Sets the outcome. */
td_code td_stage_rows(td_change *change, td_entry *entry, const td_rows *rows, td_error *err);

/* Checks and stages the priorities of `count` rows, whose append has been staged and leaves `size`.
 */
td_code td_stage_new_priorities(td_change *change, td_entry *entry, td_new_priorities given,
                                int64_t count, int64_t size, td_error *err);

/* The priorities' share of staging an append that leaves `size` rows, and of applying it. */
bool td_priorities_reserve(td_entry *entry, int64_t size);
void td_priorities_append(td_entry *entry, int64_t evicted, td_row_range added);

/* Whether an accumulator of this spec is small enough to persist by default. */
bool td_accumulator_is_small(const td_spec *spec);

td_code td_stage_create(td_change *change, const td_definition *definition, uint64_t key,
                        uint64_t owner, td_entry **entry, td_error *err);
td_code td_stage_spec(td_change *change, td_entry *entry, const td_spec *spec, td_error *err);
td_code td_stage_attrs(td_change *change, td_entry *entry, td_attrs attrs, td_error *err);
td_code td_stage_run(td_change *change, td_run_effect run, td_error *err);
td_code td_stage_rename(td_change *change, td_entry *entry, td_rename_effect rename, td_error *err);
td_code td_stage_priorities(td_change *change, td_entry *entry, td_priorities_effect priorities,
                            td_error *err);
td_code td_stage_steps(td_change *change, td_entry *entry, td_steps_effect steps, td_error *err);
td_code td_stage_fold(td_change *change, td_entry *entry, td_fold_effect fold, td_error *err);
td_code td_stage_writer(td_change *change, td_effect_type type, td_writer *writer,
                        td_writer_state state, td_error *err);

td_code td_stage_drain(td_change *change, td_entry *entry, int64_t count, td_error *err);
td_code td_stage_drawn(td_change *change, td_entry *entry, int64_t drawn, td_error *err);

/* Before so many rows are added: `full`, with the datum "rows", if the entry's settings rule that
 * out for now, and `invalid` if for good. */
td_code td_stage_admission(td_change *change, td_entry *entry, int64_t count, bool paced,
                           td_error *err);

/* They have passed td_loans_fit. */
td_code td_stage_loans(td_change *change, td_entry *entry, td_loans loans, td_error *err);
bool td_loans_fit(const td_entry *entry, td_loans loans);

/* `spec` is what the entry's will be by then. */
td_code td_stage_append(td_change *change, td_entry *entry, const td_spec *spec,
                        td_append_effect append, td_error *err);
td_code td_stage_accumulate(td_change *change, td_entry *entry, const td_spec *spec,
                            td_accumulate_effect accumulate, td_error *err);
td_code td_stage_scatter(td_change *change, td_entry *entry, const td_spec *spec,
                         td_scatter scatter, td_error *err);
td_code td_stage_sketch(td_change *change, td_entry *entry, td_sketch_effect sketch, td_error *err);

/* These two have passed td_chunks_fit and td_streams_fit. */
td_code td_stage_chunks(td_change *change, td_entry *entry, td_chunks_effect chunks, td_error *err);
td_code td_stage_streams(td_change *change, td_entry *entry, const td_streams *streams,
                         td_error *err);

td_code td_stage_remove(td_change *change, td_entry *entry, const td_remove_effect *remove,
                        td_error *err);

/* Adds the rows that would go to the outcome, and stages nothing if there are none. It may be
 * postponed (store/errand.h). */
td_code td_stage_rewind(td_change *change, td_entry *entry, td_rewind_effect rewind, td_error *err);

/* What td_change_apply and td_change_abandon do for each type of effect. */
typedef void td_effect_step(td_store *store, const td_effect *effect);
td_effect_step td_apply_create, td_abandon_create, td_apply_spec, td_abandon_spec, td_apply_attrs,
    td_abandon_attrs, td_apply_delete, td_apply_renew_ids, td_apply_append, td_abandon_append,
    td_apply_drain, td_apply_priorities, td_abandon_priorities, td_apply_accumulate, td_apply_fold,
    td_abandon_fold, td_apply_take, td_apply_steps, td_apply_remove, td_abandon_remove,
    td_apply_rest, td_abandon_rest, td_apply_run, td_abandon_run, td_apply_delete_run,
    td_apply_writer_mark, td_apply_writer, td_abandon_writer;
td_effect_step td_apply_max_rows;
td_effect_step td_apply_sketch;
td_effect_step td_apply_loans, td_abandon_loans, td_apply_drawn;

td_effect_step td_apply_life, td_abandon_life, td_apply_rename, td_abandon_rename;

td_effect_step td_apply_ttl, td_abandon_ttl, td_apply_run_ttl, td_abandon_run_ttl;
td_code td_stage_run_ttl(td_change *change, td_run *run, double ttl, td_error *err);

/* The ttl of an entry or a run, which counts once it has started. NULL stands for none. */
td_expiry *td_expiry_new(td_store *store, td_entry *entry, td_run *run, double ttl);
void td_expiry_start(td_store *store, td_expiry *expiry, double time);
void td_expiry_free(td_store *store, td_expiry *expiry);
double td_expiry_ttl(const td_expiry *expiry);

/* What a snapshot spends on it, apart from its metrics. */
size_t td_run_persistent_bytes(const td_store *store, const td_run *run);

/* For one that is only prepared, or whose store is closing. */
void td_run_free(td_store *store, td_run *run);
void td_writer_free(td_store *store, td_writer *writer);

#endif
