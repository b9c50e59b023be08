/* A fold's state is its td_weights, then the tallies of each array in the spec's order, one for
 * each block of its elements as they lie in memory. */
#include "query/fold.h"

#include <math.h>
#include <stdalign.h>

#include "query/kernels.h"
#include "query/tally.h"
#include "tensor/convert.h"
#include "tensor/members.h"

#define MOST_SIDE_BY_SIDE 8 /* contributions, each a stream to the prefetcher */

/* One array of a fold, as real elements. */
typedef struct leaf {
    td_op op;
    td_dtype dtype;
    size_t count;
} leaf;

static leaf leaf_of(const td_spec *spec, td_op op)
{
    size_t count = td_size_product(spec->shape.dims, spec->shape.rank);
    return (leaf){op, td_dtype_part(spec->dtype),
                  td_size_multiply(count, td_dtype_is_complex(spec->dtype) ? 2 : 1)};
}

static td_tally tally_at(const leaf *array, size_t at, void *state)
{
    return (td_tally){array->op, array->dtype, TD_MIN(TD_TALLY_BLOCK, array->count - at), state};
}

/* The tally of the block that starts at element `at`. Moves `state` past it. */
static td_tally next_tally(const leaf *array, size_t at, char **state)
{
    td_tally tally = tally_at(array, at, *state);
    *state += td_tally_size(tally.op, tally.dtype, tally.count);
    return tally;
}

static const char *element_at(const leaf *array, const td_value *row, size_t at)
{
    return (const char *)row->array.data + at * td_dtype_size(array->dtype);
}

char *td_fold_tallies(const td_fold *fold)
{
    return (char *)fold->state + sizeof(td_weights);
}

static size_t tallies_size(const td_spec *spec, td_op op)
{
    if (spec->structure == TD_ARRAY) {
        leaf array = leaf_of(spec, op);
        return td_tally_size(op, array.dtype, array.count);
    }
    size_t size = 0;
    for (size_t i = 0; i < spec->count; i++) {
        size = td_size_add(size, tallies_size(&spec->members[i], op));
    }
    return size;
}

size_t td_fold_state_size(const td_spec *spec, td_op op)
{
    return td_size_add(sizeof(td_weights), tallies_size(spec, op));
}

td_code td_fold_fail_overflow(td_dtype dtype, td_error *err)
{
    return td_fail(err, TD_ERR_RANGE, "the sum would overflow %s",
                   td_dtype_name(td_result_dtype(TD_OP_SUM, dtype)));
}

static td_code check_sums(const td_spec *spec, const td_value *row, char **state, td_error *err)
{
    if (spec->structure != TD_ARRAY) {
        for (size_t i = 0; i < spec->count; i++) {
            if (check_sums(&spec->members[i], &row->members[i], state, err) != TD_OK) {
                return td_error_in_member(err, spec->names, i);
            }
        }
        return TD_OK;
    }
    leaf array = leaf_of(spec, TD_OP_SUM);
    if (td_dtype_is_float(array.dtype)) {
        *state += td_tally_size(array.op, array.dtype, array.count);
        return TD_OK;
    }
    for (size_t at = 0; at < array.count; at += TD_TALLY_BLOCK) {
        td_tally tally = next_tally(&array, at, state);
        if (td_tally_would_overflow(&tally, element_at(&array, row, at))) {
            return td_fold_fail_overflow(array.dtype, err);
        }
    }
    return TD_OK;
}

td_code td_fold_check_add(const td_fold *fold, const td_value *row, td_error *err)
{
    if (fold->op != TD_OP_SUM || fold->count == 0) {
        return TD_OK;
    }
    char *state = td_fold_tallies(fold);
    return check_sums(fold->spec, row, &state, err);
}

static void add_row(const td_spec *spec, td_op op, const td_value *row, const td_tally_step *step,
                    char **state)
{
    if (spec->structure != TD_ARRAY) {
        for (size_t i = 0; i < spec->count; i++) {
            add_row(&spec->members[i], op, &row->members[i], step, state);
        }
        return;
    }
    leaf array = leaf_of(spec, op);
    for (size_t at = 0; at < array.count; at += TD_TALLY_BLOCK) {
        td_tally tally = next_tally(&array, at, state);
        td_tally_add(&tally, step, element_at(&array, row, at));
    }
}

void td_fold_add(td_fold *fold, const td_value *row, double weight)
{
    bool first = fold->count == 0;
    td_tally_step step = td_weights_add(fold->state, weight, first);
    char *state = td_fold_tallies(fold);
    add_row(fold->spec, fold->op, row, &step, &state);
    fold->count++;
}

/* Where a result comes from: a fold's tallies, contributions to fold on the spot, or nothing. */
typedef struct source {
    td_op op;
    td_weights weights;
    char *state;
    size_t count;
    const td_tally_step *steps;
    td_arena *arena;
} source;

static td_code fill_empty(const leaf *array, char *target, td_error *err)
{
    td_dtype dtype = td_result_dtype(array->op, array->dtype);
    size_t size = td_dtype_size(dtype);
    if (array->op == TD_OP_SUM) {
        memset(target, 0, array->count * size);
        return TD_OK;
    }
    if (!td_dtype_is_float(dtype) && array->count > 0) {
        return td_fail(err, TD_ERR_RANGE, "there are no contributions, so %s has no %s",
                       td_dtype_name(dtype), td_op_name(array->op));
    }
    for (size_t i = 0; i < array->count; i++) {
        td_result_store_reals(&(double){NAN}, 1, 1, dtype, target + i * size);
    }
    return TD_OK;
}

/* A sum or mean of a few arrays of floats is quicker side by side, with no tally. Returns
 * how many elements it has done, which is whole blocks. */
static size_t add_up(const source *from, const leaf *array, const td_value *const *rows,
                     char *target)
{
    td_addend addends[MOST_SIDE_BY_SIDE];
    if (from->count == 0 || from->count > TD_COUNT(addends) || !td_kernels_take(array->dtype) ||
        (array->op != TD_OP_SUM && array->op != TD_OP_MEAN)) {
        return 0;
    }
    for (size_t i = 0; i < from->count; i++) {
        addends[i] = (td_addend){rows[i]->array.data, from->steps[i].keep, from->steps[i].weight};
    }
    size_t count = array->count - array->count % TD_TALLY_BLOCK;
    td_kernels_chosen()->add_up(addends, from->count,
                                array->op == TD_OP_MEAN ? from->weights.total : 1, count,
                                array->dtype, target);
    return count;
}

static td_code fill_array(source *from, const leaf *array, const td_value *const *rows,
                          char *target, td_error *err)
{
    if (!from->state && from->count == 0) {
        return fill_empty(array, target, err);
    }
    alignas(64) char scratch[TD_TALLY_BLOCK * TD_TALLY_ELEMENT_MAX];
    size_t size = td_dtype_size(td_result_dtype(array->op, array->dtype));
    for (size_t at = add_up(from, array, rows, target); at < array->count; at += TD_TALLY_BLOCK) {
        td_tally tally =
            from->state ? next_tally(array, at, &from->state) : tally_at(array, at, scratch);
        for (size_t i = 0; i < from->count; i++) {
            td_tally_add(&tally, &from->steps[i], element_at(array, rows[i], at));
        }
        if (!td_tally_store(&tally, &from->weights, target + at * size)) {
            return td_fold_fail_overflow(array->dtype, err);
        }
    }
    return TD_OK;
}

static td_code build_array(source *from, const td_spec *spec, const td_value *const *rows,
                           td_value *result, td_error *err)
{
    td_spec settled = *spec;
    if (settled.dtype == TD_DTYPE_UNKNOWN) {
        settled.dtype = TD_FLOAT64;
    }
    if (settled.shape.rank == TD_UNKNOWN_RANK) {
        static const int64_t no_elements[] = {0};
        settled.shape = (td_shape){.rank = 1, .dims = no_elements};
    }
    td_value folded;
    char *target = td_value_alloc(&folded, td_result_dtype(from->op, settled.dtype),
                                  settled.shape.rank, settled.shape.dims, from->arena);
    if (!target) {
        return td_fail_memory(err);
    }
    leaf array = leaf_of(&settled, from->op);
    TD_TRY(fill_array(from, &array, rows, target, err));
    *result = folded;
    folded.array.layout = spec->layout;
    return spec->layout ? td_array_relayout(&folded.array, NULL, from->arena, &result->array, err)
                        : TD_OK;
}

static td_code build(source *from, const td_spec *spec, const td_value *const *rows,
                     td_value *result, td_error *err)
{
    if (spec->structure == TD_ARRAY) {
        return build_array(from, spec, rows, result, err);
    }
    td_value *members = TD_ARENA_NEW(from->arena, td_value, spec->count);
    const td_value **member_rows = TD_ARENA_NEW(from->arena, const td_value *, from->count);
    td_str *names = TD_ARENA_NEW(from->arena, td_str, spec->count);
    if (!members || !member_rows || !names) {
        return td_fail_memory(err);
    }
    bool named = spec->structure == TD_RECORD;
    for (size_t i = 0; i < spec->count; i++) {
        if (named) {
            td_str name = spec->names[i];
            names[i] = (td_str){td_arena_copy(from->arena, name.data, name.size), name.size};
            if (!names[i].data) {
                return td_fail_memory(err);
            }
        }
        for (size_t row = 0; row < from->count; row++) {
            member_rows[row] = &rows[row]->members[i];
        }
        if (build(from, &spec->members[i], member_rows, &members[i], err) != TD_OK) {
            return td_error_in_member(err, spec->names, i);
        }
    }
    *result = (td_value){.structure = spec->structure,
                         .count = spec->count,
                         .members = members,
                         .names = named ? names : NULL};
    return TD_OK;
}

td_code td_fold_result(const td_fold *fold, td_arena *arena, td_value *result, td_error *err)
{
    source from = {.op = fold->op, .arena = arena};
    if (fold->count > 0) {
        from.weights = *(const td_weights *)fold->state;
        from.state = td_fold_tallies(fold);
    }
    return build(&from, fold->spec, NULL, result, err);
}

td_code td_fold_all(const td_spec *spec, td_op op, const td_value *rows, const double *weights,
                    size_t count, td_arena *arena, td_value *result, td_error *err)
{
    td_tally_step *steps = TD_ARENA_NEW(arena, td_tally_step, count);
    const td_value **each = TD_ARENA_NEW(arena, const td_value *, count);
    if (!steps || !each) {
        return td_fail_memory(err);
    }
    source from = {.op = op, .count = count, .steps = steps, .arena = arena};
    for (size_t i = 0; i < count; i++) {
        steps[i] = td_weights_add(&from.weights, weights[i], i == 0);
        each[i] = &rows[i];
    }
    return build(&from, spec, each, result, err);
}
