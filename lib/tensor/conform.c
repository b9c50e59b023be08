/* Every member's shape is fitted first, and only then are elements converted: that is how `shape`
 * comes to be reported before `dtype`. */
#include "tensor/conform.h"

#include <inttypes.h>

#include "tensor/convert.h"
#include "tensor/fit.h"
#include "tensor/members.h"
#include "tensor/named.h"
#include "tensor/settle.h"

static const int64_t no_bounds[] = {0};

typedef struct fitting {
    td_form form;
    td_arena *arena;
    int64_t count;  /* of rows, or -1 before the first array */
    bool shapeless; /* some member has no shape to fit, and will be refused */
} fitting;

static td_code fit(fitting *job, const td_value *value, const td_spec *spec, td_value *rows,
                   td_error *err);

static td_value *start_members(const td_spec *spec, td_arena *arena, td_value *rows)
{
    td_value *members = TD_ARENA_NEW(arena, td_value, spec->count);
    *rows = (td_value){.structure = spec->structure,
                       .count = spec->count,
                       .members = members,
                       .names = spec->names};
    return members;
}

td_code td_rows_empty(const td_spec *spec, td_arena *arena, td_value *rows, td_error *err)
{
    if (spec->structure != TD_ARRAY) {
        td_value *members = start_members(spec, arena, rows);
        if (!members) {
            return td_fail_memory(err);
        }
        for (size_t i = 0; i < spec->count; i++) {
            TD_TRY(td_rows_empty(&spec->members[i], arena, &members[i], err));
        }
        return TD_OK;
    }
    td_spec shaped = *spec;
    shaped.shape.rank = TD_MAX(spec->shape.rank, 0);
    td_array none = {.dtype = spec->dtype ? spec->dtype : TD_FLOAT64,
                     .rank = 1,
                     .dims = no_bounds,
                     .data = no_bounds,
                     .offsets = td_dtype_is_text(spec->dtype) ? no_bounds : NULL,
                     .open_rank = true};
    *rows = (td_value){0};
    return td_array_fit(&none, TD_MANY_ROWS, &shaped, arena, &rows->array, err);
}

static td_code count_rows(fitting *job, int64_t count, td_error *err)
{
    if (job->count >= 0 && job->count != count) {
        return td_fail(err, TD_ERR_SHAPE,
                       "inconsistent shape: expected %" PRId64
                       " rows, as in the columns before, got %" PRId64,
                       job->count, count);
    }
    job->count = count;
    return TD_OK;
}

static td_code fit_members(fitting *job, const td_value *value, const td_spec *spec, td_value *rows,
                           td_error *err)
{
    td_value *members = start_members(spec, job->arena, rows);
    size_t *order = TD_ARENA_NEW(job->arena, size_t, spec->count);
    if (!members || !order) {
        return td_fail_memory(err);
    }
    bool named = spec->structure == TD_RECORD;
    if (named) {
        td_member_index index = {.members = TD_MEMBERS(spec)};
        TD_TRY(td_member_index_match(&index, value->names, value->count, job->arena, order, err));
    } else if (value->count != spec->count) {
        return td_fail(err, TD_ERR_SHAPE, "inconsistent shape: expected a tuple of %zu, got %zu",
                       spec->count, value->count);
    }
    for (size_t i = 0; i < spec->count; i++) {
        if (fit(job, &value->members[named ? order[i] : i], &spec->members[i], &members[i], err)) {
            return td_error_in_member(err, spec->names, i);
        }
    }
    return TD_OK;
}

static td_code fit(fitting *job, const td_value *value, const td_spec *spec, td_value *rows,
                   td_error *err)
{
    if (value->structure == TD_ARRAY && value->array.rank == TD_UNKNOWN_RANK) {
        job->shapeless = true;
        *rows = *value;
        return TD_OK;
    }
    if (td_value_is_no_rows(value, job->form)) {
        TD_TRY(count_rows(job, 0, err));
        return td_rows_empty(spec, job->arena, rows, err);
    }
    if (value->structure != spec->structure) {
        return td_fail(err, TD_ERR_SHAPE, "inconsistent shape: expected %s, got %s",
                       td_structure_name(spec->structure), td_structure_name(value->structure));
    }
    if (spec->structure != TD_ARRAY) {
        return fit_members(job, value, spec, rows, err);
    }
    rows->structure = TD_ARRAY;
    rows->count = 0;
    rows->members = NULL;
    rows->names = NULL;
    TD_TRY(td_array_fit(&value->array, job->form, spec, job->arena, &rows->array, err));
    return count_rows(job, rows->array.dims[0], err);
}

static td_code check_strings(const td_array *array, td_error *err)
{
    for (int64_t i = 0; i < array->count; i++) {
        if (!td_utf8_valid(td_array_text(array, i))) {
            return td_fail(err, TD_ERR_DTYPE,
                           "a string must be UTF-8, and element %" PRId64 " is not", i);
        }
    }
    return TD_OK;
}

static td_code convert_array(td_array *array, const td_spec *spec, td_arena *arena, td_error *err)
{
    td_dtype from = array->dtype, to = spec->dtype;
    if (array->count == 0) {
        array->dtype = to ? to : from;
        array->offsets = td_dtype_is_text(to) ? no_bounds : NULL;
        return TD_OK;
    }
    array->dtype = to;
    if (from == to || (td_dtype_is_text(from) && td_dtype_is_text(to))) {
        return to == TD_STRING ? check_strings(array, err)
               : to == TD_BOOL ? td_bools_check(array->data, (size_t)array->count, err)
                               : TD_OK;
    }
    const void *source = array->data;
    void *target = td_arena_array(arena, (size_t)array->count, td_dtype_size(to));
    if (!target) {
        return td_fail_memory(err);
    }
    array->data = target;
    return td_convert_for(spec, from, source, target, (size_t)array->count, err);
}

static td_code convert(td_value *rows, const td_spec *spec, td_arena *arena, td_error *err)
{
    if (rows->structure == TD_ARRAY && rows->array.refusal) {
        *err = *rows->array.refusal;
        return err->code;
    }
    if (rows->structure == TD_ARRAY) {
        return convert_array(&rows->array, spec, arena, err);
    }
    td_value *members = (td_value *)rows->members; /* made by fit */
    for (size_t i = 0; i < rows->count; i++) {
        if (convert(&members[i], &spec->members[i], arena, err)) {
            return td_error_in_member(err, spec->names, i);
        }
    }
    return TD_OK;
}

td_code td_conform(const td_value *value, td_form form, const td_spec *spec,
                   const td_limits *limits, td_arena *arena, td_rows *rows, td_error *err)
{
    if (TD_UNLIKELY(!td_spec_is_settled(spec))) {
        TD_TRY(td_spec_settle(spec, value, form, limits, arena, &spec, err));
    }
    fitting job = {form, arena, -1, false};
    TD_TRY(fit(&job, value, spec, &rows->value, err));
    if (spec->structure != TD_ARRAY && !job.shapeless) {
        TD_TRY(td_named_check_rows(spec, &rows->value, arena, err));
    }
    rows->spec = spec;
    rows->count = job.count;
    return convert(&rows->value, spec, arena, err);
}
