/* What may be scattered. */
#include <inttypes.h>

#include "query/result.h"
#include "query/scatter.h"
#include "tensor/convert.h"
#include "tensor/members.h"

/* `*length` is that of the first axis, or -1 before the first array. */
static td_code check_shapes(const td_spec *spec, int64_t *length, td_error *err)
{
    if (spec->structure != TD_ARRAY) {
        for (size_t i = 0; i < spec->count; i++) {
            if (check_shapes(&spec->members[i], length, err) != TD_OK) {
                return td_error_in_member(err, spec->names, i);
            }
        }
        return TD_OK;
    }
    if (spec->shape.rank < 1) {
        return td_fail(err, TD_ERR_INVALID,
                       "indices need an accumulator that is declared with a shape, of one axis or "
                       "more");
    }
    if (*length >= 0 && *length != spec->shape.dims[0]) {
        return td_fail(err, TD_ERR_SHAPE,
                       "indices need the same first axis in every member: expected %" PRId64
                       ", got %" PRId64,
                       *length, spec->shape.dims[0]);
    }
    *length = spec->shape.dims[0];
    return TD_OK;
}

static td_code check_fold(const td_spec *spec, td_op op, int64_t *length, td_error *err)
{
    if (op != TD_OP_SUM && op != TD_OP_MIN && op != TD_OP_MAX) {
        return td_fail(err, TD_ERR_INVALID, "indices are for sum, min and max, but the op is %s",
                       td_op_name(op));
    }
    *length = -1;
    TD_TRY(td_fold_check_spec(spec, op, err));
    return check_shapes(spec, length, err);
}

static td_code check_broadcast(const td_array *indices, const td_array *values, const td_spec *spec,
                               td_error *err)
{
    int64_t dims[2 * TD_RANK_CEILING];
    td_shape whole = {.rank = 0, .dims = dims};
    td_shape given = {.rank = values->rank - 1, .dims = values->dims + 1};
    for (int i = 1; i < indices->rank; i++) {
        dims[whole.rank++] = indices->dims[i];
    }
    for (int i = 1; i < spec->shape.rank; i++) {
        dims[whole.rank++] = spec->shape.dims[i];
    }
    bool fits = given.rank <= whole.rank;
    for (int i = 0; fits && i < given.rank; i++) {
        fits = given.dims[i] == 1 || given.dims[i] == dims[whole.rank - given.rank + i];
    }
    if (!fits) {
        return td_fail(err, TD_ERR_SHAPE,
                       "inconsistent shape: these indices need values that broadcast to %s, got %s",
                       td_shape_format(&whole).text, td_shape_format(&given).text);
    }
    return TD_OK;
}

static bool is_one_row(const td_value *value, td_dtype dtype)
{
    const td_array *array = &value->array;
    td_error ignored;
    return value->structure == TD_ARRAY && dtype != TD_DTYPE_UNKNOWN && array->dtype == dtype &&
           array->rank >= 1 && array->rank <= TD_RANK_CEILING && array->dims[0] == 1 &&
           array->split_count == 0 && td_array_check(array, &ignored) == TD_OK;
}

/* Adds to `size` the bytes that the values would have once broadcast. */
static td_code check_values(const td_array *indices, const td_value *values, const td_spec *spec,
                            size_t *size, td_error *err)
{
    if (spec->structure == TD_ARRAY
            ? !is_one_row(values, spec->dtype)
            : values->structure != spec->structure || values->count != spec->count) {
        return td_fail(err, TD_ERR_SHAPE, "the values do not have the accumulator's form");
    }
    if (spec->structure == TD_ARRAY) {
        size_t place = td_size_multiply(td_size_product(spec->shape.dims + 1, spec->shape.rank - 1),
                                        td_dtype_size(spec->dtype));
        *size = td_size_add(*size, td_size_multiply(place, (size_t)indices->count));
        return check_broadcast(indices, &values->array, spec, err);
    }
    for (size_t i = 0; i < spec->count; i++) {
        if (check_values(indices, &values->members[i], &spec->members[i], size, err) != TD_OK) {
            return td_error_in_member(err, spec->names, i);
        }
    }
    return TD_OK;
}

bool td_scatter_is_sound(td_scatter scatter, const td_spec *spec, td_op op)
{
    const td_array *indices = &scatter.indices->array;
    td_error ignored;
    int64_t length = 0;
    size_t size = 0;
    bool sound = check_fold(spec, op, &length, &ignored) == TD_OK &&
                 is_one_row(scatter.indices, TD_INT64) && !indices->layout &&
                 check_values(indices, scatter.values, spec, &size, &ignored) == TD_OK;
    for (size_t i = 0; sound && i < (size_t)indices->count; i++) {
        td_whole index = td_whole_load(TD_INT64, indices->data, i);
        sound = index >= 0 && index < length;
    }
    return sound;
}

static td_code resolve(int64_t *indices, int64_t count, int64_t length, td_error *err)
{
    for (int64_t i = 0; i < count; i++) {
        if (indices[i] < -length || indices[i] >= length) {
            return td_fail(err, TD_ERR_RANGE,
                           "index %" PRId64 " is out of range for a first axis of %" PRId64,
                           indices[i], length);
        }
        indices[i] += indices[i] < 0 ? length : 0;
    }
    return TD_OK;
}

static td_code conform_indices(const td_value *given, int64_t length, td_arena *arena,
                               td_value *indices, td_error *err)
{
    if (given->structure != TD_ARRAY || given->array.split_count > 0) {
        return td_fail(err, TD_ERR_INVALID, "expected indices as one dense array, got %s",
                       given->structure == TD_ARRAY ? "a ragged one"
                                                    : td_structure_name(given->structure));
    }
    TD_TRY(td_value_refusal(given, err));
    if (given->array.count > 0 && !td_dtype_is_integer(given->array.dtype)) {
        return td_fail(err, TD_ERR_INVALID, "expected indices that are integers, got %s",
                       td_dtype_name(given->array.dtype));
    }
    if (given->array.rank >= TD_RANK_CEILING) {
        return td_fail(err, TD_ERR_INVALID, "indices of rank %d have too many axes",
                       given->array.rank);
    }
    td_array array;
    TD_TRY(td_array_relayout(&given->array, NULL, arena, &array, err));
    int64_t dims[TD_RANK_CEILING] = {1};
    for (int i = 0; i < array.rank; i++) {
        dims[i + 1] = array.dims[i];
    }
    int64_t *resolved = td_value_alloc(indices, TD_INT64, array.rank + 1, dims, arena);
    if (!resolved) {
        return td_fail_memory(err);
    }
    TD_TRY(array.count > 0
               ? td_convert(array.dtype, array.data, TD_INT64, resolved, (size_t)array.count, err)
               : TD_OK);
    return resolve(resolved, array.count, length, err);
}

/* These two change a copy of a spec. */
static void forget_shapes(td_spec *spec)
{
    for (size_t i = 0; spec->structure != TD_ARRAY && i < spec->count; i++) {
        forget_shapes((td_spec *)&spec->members[i]);
    }
    spec->shape = TD_OPEN_SPEC.shape;
    spec->layout = NULL;
}

static void take_dtypes(td_spec *spec, const td_spec *from)
{
    for (size_t i = 0; spec->structure != TD_ARRAY && i < spec->count; i++) {
        take_dtypes((td_spec *)&spec->members[i], &from->members[i]);
    }
    spec->dtype = from->dtype;
    spec->dtype_guessed = from->dtype_guessed;
}

const td_spec *td_scatter_hint(const td_spec *spec, td_arena *arena)
{
    td_spec *hint = (td_spec *)td_spec_copy(spec, arena);
    if (hint) {
        forget_shapes(hint);
    }
    return hint;
}

td_code td_scatter_conform(const td_value *indices, const td_value *values, const td_spec *spec,
                           td_op op, const td_limits *limits, td_arena *arena, td_scatter *scatter,
                           const td_spec **settled, td_error *err)
{
    int64_t length = 0;
    TD_TRY(check_fold(spec, op, &length, err));
    const td_spec *hint = td_scatter_hint(spec, arena);
    td_value *resolved = TD_ARENA_NEW(arena, td_value, 1);
    td_rows *row = TD_ARENA_NEW(arena, td_rows, 1);
    *settled = td_spec_is_settled(spec) ? spec : td_spec_copy(spec, arena);
    if (!hint || !resolved || !row || !*settled) {
        return td_fail_memory(err);
    }
    TD_TRY(conform_indices(indices, length, arena, resolved, err));
    TD_TRY(td_fold_conform(values, hint, op, limits, arena, row, err));
    if (*settled != spec) {
        take_dtypes((td_spec *)*settled, row->spec);
        TD_TRY(td_spec_check(*settled, limits, err));
    }
    size_t size = 0;
    TD_TRY(check_values(&resolved->array, &row->value, *settled, &size, err));
    if (size > limits->max_message) {
        return td_fail_limit(err, "max_message", limits->max_message, size,
                             "once broadcast, the values would have %zu bytes, and the limit "
                             "(max_message) is %zu: send fewer indices at a time",
                             size, limits->max_message);
    }
    *scatter = (td_scatter){resolved, &row->value};
    return TD_OK;
}
