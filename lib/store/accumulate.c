#include "store/entry.h"
#include "store/read.h"
#include "store/stage.h"

#define SMALL (64 * TD_KIB)

/* In floating point, which cannot overflow. What is not settled counts as nothing. */
static double contribution_size(const td_spec *spec)
{
    if (spec->structure == TD_ARRAY) {
        int64_t elements = td_shape_element_count(&spec->shape);
        return (double)TD_MAX(elements, 0) * (double)td_dtype_size(spec->dtype);
    }
    double size = 0;
    for (size_t i = 0; i < spec->count; i++) {
        size += contribution_size(&spec->members[i]);
    }
    return size;
}

bool td_accumulator_is_small(const td_spec *spec)
{
    return contribution_size(spec) <= (double)SMALL;
}

/* `reserved` tells td_abandon_fold that the state is new. */
static td_code reserve_state(td_effect *effect, const td_spec *spec, td_error *err)
{
    td_entry *entry = effect->target;
    if (!entry->state) {
        size_t size = td_fold_state_size(spec, entry->op);
        effect->reserved = entry->state = td_alloc_zeroed(entry->store->config.budget, size);
        entry->state_size = entry->state ? size : 0;
    }
    return entry->state ? TD_OK : td_fail_memory(err);
}

void td_abandon_fold(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    if (effect->reserved) {
        td_free(store->config.budget, entry->state, entry->state_size);
        entry->state = NULL;
        entry->state_size = 0;
    }
}

td_code td_stage_accumulate(td_change *change, td_entry *entry, const td_spec *spec,
                            td_accumulate_effect accumulate, td_error *err)
{
    if (entry->first + entry->size == INT64_MAX) {
        return td_fail(err, TD_ERR_RANGE, "another contribution would overflow its count");
    }
    td_effect *effect = td_stage_on(change, TD_EFFECT_ACCUMULATE, entry);
    if (!effect) {
        return td_fail_memory(err);
    }
    /* A spec that this change settles may end its persisting. */
    effect->journalled &=
        spec == entry->spec || !entry->persist_if_small || td_accumulator_is_small(spec);
    effect->accumulate = accumulate;
    TD_TRY(reserve_state(effect, spec, err));
    td_fold fold = td_entry_fold(entry);
    fold.spec = spec;
    return td_fold_check_add(&fold, accumulate.row, err);
}

typedef struct fold_chore {
    td_chore chore;
    td_fold fold;
    td_accumulate_effect added;
} fold_chore;

static void run_fold(td_chore *chore)
{
    fold_chore *self = (fold_chore *)chore;
    td_fold_add(&self->fold, self->added.row, self->added.weight);
}

void td_apply_accumulate(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    td_fold fold = td_entry_fold(entry);
    td_chores_name(&store->pool, entry);
    fold_chore *later = td_chore_add(&store->pool, sizeof *later, run_fold, NULL);
    if (later) {
        *later = (fold_chore){later->chore, fold, effect->accumulate};
    } else {
        td_fold_add(&fold, effect->accumulate.row, effect->accumulate.weight);
    }
    entry->size++;
    td_entry_touch(entry, effect->time, false);
}

static td_code accumulate(td_change *change, td_str name, td_entry *entry, const td_value *value,
                          const td_accumulate_options *options, td_error *err)
{
    td_op op = entry ? entry->op : options->op ? options->op : TD_OP_SUM;
    if (entry) {
        TD_TRY(td_entry_check_kind(entry, TD_KIND_ACCUMULATOR, err));
    }
    if (options->op && options->op != op) {
        return td_fail(err, TD_ERR_INVALID, "expected its own op, %s, got %s", td_op_name(op),
                       td_op_name(options->op));
    }
    if (options->has_weight) {
        TD_TRY(td_fold_check_weight(op, options->weight, err));
    }
    td_rows *row = TD_ARENA_NEW(change->arena, td_rows, 1);
    if (!row) {
        return td_fail_memory(err);
    }
    const td_spec open_spec = TD_OPEN_SPEC;
    TD_TRY(td_fold_conform(value, entry ? entry->spec : &open_spec, op,
                           &change->store->config.limits, change->arena, row, err));
    if (!entry) {
        td_definition definition = {.name = name,
                                    .kind = TD_KIND_ACCUMULATOR,
                                    .spec = row->spec,
                                    .op = op,
                                    .persist = true,
                                    .persist_if_small = true};
        TD_TRY(td_stage_new_entry(change, definition, (td_attrs){0}, 0, &entry, err));
    } else if (row->spec != entry->spec) {
        TD_TRY(td_stage_spec(change, entry, row->spec, err));
    }
    change->outcome = entry->size + 1;
    td_accumulate_effect effect = {&row->value, options->has_weight ? options->weight : 1};
    return td_stage_accumulate(change, entry, row->spec, effect, err);
}

td_code td_prepare_accumulate(td_change *change, td_str name, td_entry *entry,
                              const td_value *value, const td_accumulate_options *options,
                              td_error *err)
{
    return td_prepared(change, name, accumulate(change, name, entry, value, options, err), err);
}

td_code td_stage_fold(td_change *change, td_entry *entry, td_fold_effect fold, td_error *err)
{
    td_effect *effect = td_stage_on(change, TD_EFFECT_FOLD, entry);
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->fold = fold;
    return reserve_state(effect, entry->spec, err);
}

void td_apply_fold(td_store *store, const td_effect *effect)
{
    (void)store;
    td_entry *entry = effect->target;
    const td_fold_effect *fold = &effect->fold;
    if (fold->size > 0) {
        memcpy((char *)entry->state + fold->offset, fold->state, fold->size);
    }
    entry->size = fold->count;
    td_entry_touch(entry, effect->time, false);
}

td_code td_prepare_take(td_change *change, td_entry *entry, td_error *err)
{
    td_code code = td_entry_check_kind(entry, TD_KIND_ACCUMULATOR, err);
    change->outcome = entry->size;
    if (code == TD_OK && entry->size > 0 && !td_stage_on(change, TD_EFFECT_TAKE, entry)) {
        code = td_fail_memory(err);
    }
    return td_prepared(change, td_entry_name(entry), code, err);
}

void td_apply_take(td_store *store, const td_effect *effect)
{
    (void)store;
    td_entry *entry = effect->target;
    entry->first += entry->size;
    entry->size = 0;
    td_entry_touch(entry, effect->time, false);
}

td_code td_entry_fold_result(const td_entry *entry, td_arena *arena, td_value *result,
                             td_error *err)
{
    td_fold fold = td_entry_fold(entry);
    fold.spec = td_spec_copy(entry->spec, arena); /* the result borrows its names */
    td_code code = fold.spec ? td_fold_result(&fold, arena, result, err) : td_fail_memory(err);
    return td_name_error(td_entry_name(entry), code, err);
}
