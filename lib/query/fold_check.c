/* What may be folded. */
#include <math.h>

#include "query/fold.h"
#include "query/result.h"
#include "tensor/convert.h"
#include "tensor/members.h"

static bool takes_weights(td_op op)
{
    return op == TD_OP_MEAN || td_op_is_spread(op);
}

static td_code check_members(const td_spec *spec, td_op op, td_error *err)
{
    if (spec->structure == TD_ARRAY) {
        if (td_shape_last_ragged(&spec->shape) >= 0) {
            return td_fail(err, TD_ERR_INVALID, "only dense tensors fold, got the ragged shape %s",
                           td_shape_format(&spec->shape).text);
        }
        return td_result_check_dtype(op, spec->dtype, err);
    }
    for (size_t i = 0; i < spec->count; i++) {
        if (check_members(&spec->members[i], op, err) != TD_OK) {
            return td_error_in_member(err, spec->names, i);
        }
    }
    return TD_OK;
}

td_code td_fold_check_spec(const td_spec *spec, td_op op, td_error *err)
{
    if (op < TD_OP_SUM || op > TD_OP_STD) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected the op sum, mean, min, max, var or std, got %s; an accumulator "
                       "may also keep quantiles",
                       td_op_name(op));
    }
    return check_members(spec, op, err);
}

td_code td_fold_check_weight(td_op op, double weight, td_error *err)
{
    if (!takes_weights(op)) {
        return td_fail(err, TD_ERR_INVALID, "weight is for mean, var and std, but the op is %s",
                       td_op_name(op));
    }
    if (!isfinite(weight) || weight <= 0) {
        return td_fail(err, TD_ERR_INVALID, "weight must be finite and above 0, got %g", weight);
    }
    return TD_OK;
}

static bool is_ragged(const td_value *value)
{
    for (size_t i = 0; value->structure != TD_ARRAY && i < value->count; i++) {
        if (is_ragged(&value->members[i])) {
            return true;
        }
    }
    return value->structure == TD_ARRAY && value->array.split_count > 0;
}

/* Makes bare integers float64, wherever `spec` leaves the dtype open. What does not match the spec
 * is left as it is, for td_conform to refuse. */
static td_code float_bare_integers(const td_spec *spec, td_arena *arena, td_value *value,
                                   td_error *err)
{
    td_array *array = &value->array;
    if (value->structure == TD_ARRAY) {
        if (spec->structure == TD_ARRAY && spec->dtype == TD_DTYPE_UNKNOWN && array->bare &&
            !array->refusal && td_dtype_is_integer(array->dtype)) {
            double *reals = TD_ARENA_NEW(arena, double, (size_t)array->count);
            if (!reals) {
                return td_fail_memory(err);
            }
            td_widen(array->dtype, array->data, reals, (size_t)array->count);
            array->dtype = TD_FLOAT64;
            array->data = reals;
        }
        return TD_OK;
    }
    bool open = td_spec_is_open(spec);
    if (!open && spec->structure != value->structure) {
        return TD_OK;
    }
    td_value *members = td_arena_copy(arena, value->members, value->count * sizeof(td_value));
    if (!members) {
        return td_fail_memory(err);
    }
    value->members = members;
    td_member_index index = {.members = TD_MEMBERS(spec)};
    for (size_t i = 0; i < value->count; i++) {
        size_t place = i;
        if (spec->structure == TD_RECORD) {
            TD_TRY(td_member_index_find(&index, value->names[i], i, arena, &place, err));
        }
        if (open || place < spec->count) {
            TD_TRY(
                float_bare_integers(open ? spec : &spec->members[place], arena, &members[i], err));
        }
    }
    return TD_OK;
}

td_code td_fold_conform(const td_value *value, const td_spec *spec, td_op op,
                        const td_limits *limits, td_arena *arena, td_rows *row, td_error *err)
{
    TD_TRY(td_fold_check_spec(spec, op, err));
    if (is_ragged(value)) {
        return td_fail(err, TD_ERR_INVALID, "only dense tensors fold, got a ragged value");
    }
    td_value given = *value;
    if (takes_weights(op) && !td_spec_is_settled(spec)) {
        TD_TRY(float_bare_integers(spec, arena, &given, err));
    }
    TD_TRY(td_conform(&given, TD_ONE_ROW, spec, limits, arena, row, err));
    return row->spec == spec ? TD_OK : td_fold_check_spec(row->spec, op, err);
}
