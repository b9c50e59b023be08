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

static td_code stage_contribution(td_change *change, td_effect_type type, td_entry *entry,
                                  const td_spec *spec, td_fold *fold, td_error *err)
{
    if (entry->first + entry->size == INT64_MAX) {
        return td_fail(err, TD_ERR_RANGE, "another contribution would overflow its count");
    }
    td_effect *effect = td_stage_on(change, type, entry);
    if (!effect) {
        return td_fail_memory(err);
    }
    /* A spec that this change settles may end its persisting. */
    effect->journalled &=
        spec == entry->spec || !entry->persist_if_small || td_accumulator_is_small(spec);
    TD_TRY(reserve_state(effect, spec, err));
    *fold = td_entry_fold(entry);
    fold->spec = spec;
    return TD_OK;
}

td_code td_stage_accumulate(td_change *change, td_entry *entry, const td_spec *spec,
                            td_accumulate_effect accumulate, td_error *err)
{
    td_fold fold;
    TD_TRY(stage_contribution(change, TD_EFFECT_ACCUMULATE, entry, spec, &fold, err));
    change->last->accumulate = accumulate;
    return td_fold_check_add(&fold, accumulate.row, err);
}

td_code td_stage_scatter(td_change *change, td_entry *entry, const td_spec *spec,
                         td_scatter scatter, td_error *err)
{
    td_fold fold;
    TD_TRY(stage_contribution(change, TD_EFFECT_SCATTER, entry, spec, &fold, err));
    change->last->scatter = scatter;
    return td_scatter_check_add(&fold, scatter, change->arena, err);
}

typedef struct fold_chore {
    td_chore chore;
    td_fold fold;
    const td_effect *effect;
} fold_chore;

static void fold_in(td_fold *fold, const td_effect *effect)
{
    if (effect->type == TD_EFFECT_SCATTER) {
        td_scatter_add(fold, effect->scatter);
    } else {
        td_fold_add(fold, effect->accumulate.row, effect->accumulate.weight);
    }
}

static void run_fold(td_chore *chore)
{
    fold_chore *self = (fold_chore *)chore;
    fold_in(&self->fold, self->effect);
}

void td_apply_accumulate(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    td_fold fold = td_entry_fold(entry);
    td_chores_name(&store->pool, entry);
    fold_chore *later = td_chore_add(&store->pool, sizeof *later, run_fold, NULL);
    if (later) {
        *later = (fold_chore){later->chore, fold, effect};
    } else {
        fold_in(&fold, effect);
    }
    entry->size++;
    td_entry_touch(entry, effect->time, false);
}

/* What a value comes to: `effect` has its type and its data. */
typedef struct contribution {
    const td_spec *spec;
    td_effect effect;
} contribution;

static td_code conform(td_change *change, const td_spec *spec, td_op op, const td_value *value,
                       const td_accumulate_options *options, contribution *made, td_error *err)
{
    const td_limits *limits = &change->store->config.limits;
    td_effect *effect = &made->effect;
    if (options->has_weight) {
        TD_TRY(td_fold_check_weight(op, options->weight, err));
    }
    if (options->indices) {
        effect->type = TD_EFFECT_SCATTER;
        return td_scatter_conform(options->indices, value, spec, op, limits, change->arena,
                                  &effect->scatter, &made->spec, err);
    }
    if (op == TD_OP_QUANTILES) {
        made->spec = spec;
        effect->type = TD_EFFECT_SKETCH;
        effect->sketch.contributions = 1;
        return td_sketch_of(value, change->arena, &effect->sketch.added, err);
    }
    td_rows *row = TD_ARENA_NEW(change->arena, td_rows, 1);
    if (!row) {
        return td_fail_memory(err);
    }
    TD_TRY(td_fold_conform(value, spec, op, limits, change->arena, row, err));
    made->spec = row->spec;
    effect->type = TD_EFFECT_ACCUMULATE;
    effect->accumulate =
        (td_accumulate_effect){&row->value, options->has_weight ? options->weight : 1};
    return TD_OK;
}

static td_code create(td_change *change, td_str name, const td_spec *spec, td_op op,
                      const td_accumulate_options *options, td_entry **entry, td_error *err)
{
    td_create_options given = options->spec ? *options->create : (td_create_options){0};
    given.op = op;
    return td_stage_definition(change, name, spec, &given, entry, err);
}

static td_code accumulate(td_change *change, td_str name, td_entry *entry, const td_value *value,
                          const td_accumulate_options *options, td_error *err)
{
    td_op op = td_accumulate_op(entry, options);
    if (entry) {
        TD_TRY(td_entry_check_kind(entry, TD_KIND_ACCUMULATOR, err));
    }
    if (options->op && options->op != op) {
        return td_fail(err, TD_ERR_INVALID, "expected its own op, %s, got %s", td_op_name(op),
                       td_op_name(options->op));
    }
    const td_spec open_spec = TD_OPEN_SPEC;
    const td_spec *spec = entry ? entry->spec : options->spec ? options->spec : &open_spec;
    contribution made;
    TD_TRY(conform(change, spec, op, value, options, &made, err));
    if (!entry) { /* one that is only staged cannot have its spec changed, so it is made settled */
        TD_TRY(create(change, name, made.spec, op, options, &entry, err));
    } else if (made.spec != entry->spec) {
        TD_TRY(td_stage_spec(change, entry, made.spec, err));
    }
    change->outcome = entry->size + 1;
    if (made.effect.type == TD_EFFECT_SKETCH) {
        return td_stage_sketch(change, entry, made.effect.sketch, err);
    }
    return made.effect.type == TD_EFFECT_SCATTER
               ? td_stage_scatter(change, entry, made.spec, made.effect.scatter, err)
               : td_stage_accumulate(change, entry, made.spec, made.effect.accumulate, err);
}

td_op td_accumulate_op(const td_entry *entry, const td_accumulate_options *options)
{
    td_op asked = options->spec && options->create->op ? options->create->op : options->op;
    return entry ? entry->op : asked ? asked : TD_OP_SUM;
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
    if (entry->op == TD_OP_QUANTILES) {
        return td_sketch_percentiles(td_entry_sketch(entry), arena, result, err);
    }
    td_fold fold = td_entry_fold(entry);
    fold.spec = td_spec_copy(entry->spec, arena); /* the result borrows its names */
    td_code code = fold.spec ? td_fold_result(&fold, arena, result, err) : td_fail_memory(err);
    return td_name_error(td_entry_name(entry), code, err);
}
