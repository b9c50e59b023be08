#include "tensor/fit.h"

#include <inttypes.h>

#include "tensor/convert.h"
#include "tensor/layout.h"
#include "tensor/ragged.h"

static td_code fail_shape(const td_array *array, td_form form, const td_spec *spec, td_error *err)
{
    td_shape got = {.rank = array->rank, .dims = array->dims};
    if (form == TD_MANY_ROWS && got.rank == 0) {
        return td_fail(err, TD_ERR_SHAPE, "inconsistent shape: expected rows, got a scalar");
    }
    if (form == TD_MANY_ROWS) {
        got = (td_shape){.rank = got.rank - 1, .dims = got.dims + 1};
    }
    return td_fail(err, TD_ERR_SHAPE, "inconsistent shape: expected %s of shape %s, got %s",
                   form == TD_MANY_ROWS ? "rows" : "a row", td_shape_format(&spec->shape).text,
                   td_shape_format(&got).text);
}

static td_code check_lengths(td_splits splits, const td_spec *spec, int axis, td_error *err)
{
    for (int64_t i = 0; i < splits.count; i++) {
        if (td_splits_length(splits, i) != spec->shape.dims[axis]) {
            return td_fail(err, TD_ERR_SHAPE,
                           "inconsistent shape: expected rows of shape %s, got a length of %" PRId64
                           " in their dimension %d",
                           td_shape_format(&spec->shape).text, td_splits_length(splits, i), axis);
        }
    }
    return TD_OK;
}

/* `first` is the array's axis that is a row's first. */
static td_code fit_splits(const td_array *array, int first, int levels, td_arena *arena,
                          td_array *rows, td_error *err)
{
    td_splits *splits = TD_ARENA_NEW(arena, td_splits, levels);
    if (!splits) {
        return td_fail_memory(err);
    }
    int64_t runs = rows->dims[0];
    for (int k = 0, axis = first; k < levels; k++, axis++) {
        if (axis > 0 && axis <= array->split_count) {
            splits[k] = array->splits[axis - 1];
        } else {
            int64_t length = axis < array->rank ? array->dims[axis] : 0;
            TD_TRY(td_splits_uniform(runs, length, arena, &splits[k], err));
        }
        runs = td_splits_total(splits[k]);
    }
    rows->splits = splits;
    rows->split_count = levels;
    return TD_OK;
}

static td_code fit_layout(const td_array *array, td_form form, const td_spec *spec, td_arena *arena,
                          td_array *rows, td_error *err)
{
    if (rows->split_count > 0) {
        td_array flat;
        TD_TRY(td_array_relayout(array, NULL, arena, &flat, err));
        rows->data = flat.data;
        return TD_OK;
    }
    const uint8_t *layout = NULL;
    rows->layout = array->layout;
    if (form == TD_ONE_ROW) {
        TD_TRY(td_layout_of_rows(array->layout, array->rank, arena, &rows->layout, err));
    }
    TD_TRY(td_layout_of_rows(spec->layout, spec->shape.rank, arena, &layout, err));
    return td_array_relayout(rows, layout, arena, rows, err);
}

td_code td_array_fit(const td_array *array, td_form form, const td_spec *spec, td_arena *arena,
                     td_array *rows, td_error *err)
{
    int first = form == TD_MANY_ROWS, rank = spec->shape.rank, levels = 0;
    int given = array->rank - first;
    if (given < 0 || given > rank || (given < rank && !array->open_rank)) {
        return fail_shape(array, form, spec, err);
    }
    int64_t *dims = TD_ARENA_NEW(arena, int64_t, rank + 1);
    if (!dims) {
        return td_fail_memory(err);
    }
    dims[0] = first ? array->dims[0] : 1;
    for (int i = 0; i < rank; i++) {
        int64_t want = dims[i + 1] = spec->shape.dims[i];
        if (want == TD_RAGGED) {
            levels = i + 1;
        } else if (i < given && array->dims[first + i] == TD_RAGGED) {
            TD_TRY(check_lengths(array->splits[first + i - 1], spec, i, err));
        } else if (i < given && array->dims[first + i] != want) {
            return fail_shape(array, form, spec, err);
        }
    }
    *rows = (td_array){.dtype = array->dtype,
                       .rank = rank + 1,
                       .dims = dims,
                       .count = array->count,
                       .data = array->data,
                       .offsets = array->offsets,
                       .refusal = array->refusal};
    if (levels > 0) {
        TD_TRY(fit_splits(array, first, levels, arena, rows, err));
    }
    return array->layout || spec->layout ? fit_layout(array, form, spec, arena, rows, err) : TD_OK;
}

td_code td_array_from_raw(td_str bytes, td_form form, const td_spec *spec, td_arena *arena,
                          td_array *array, td_error *err)
{
    const td_shape *shape = &spec->shape;
    int64_t count = td_shape_element_count(shape);
    size_t row_size = (size_t)count * td_dtype_size(spec->dtype);
    if (row_size == 0) {
        return td_fail(err, TD_ERR_SHAPE,
                       "inconsistent shape: rows of shape %s have no bytes, so a "
                       "bin cannot stand for them",
                       td_shape_format(shape).text);
    }
    if (form == TD_ONE_ROW ? bytes.size != row_size : bytes.size % row_size != 0) {
        return td_fail(
            err, TD_ERR_SHAPE, "inconsistent shape: a row of %s %s is %zu bytes, got a bin of %zu",
            td_dtype_name(spec->dtype), td_shape_format(shape).text, row_size, bytes.size);
    }
    *array = (td_array){.dtype = spec->dtype,
                        .rank = shape->rank,
                        .dims = shape->dims,
                        .count = count,
                        .data = bytes.data};
    if (form == TD_ONE_ROW) {
        return TD_OK;
    }
    int64_t row_count = (int64_t)(bytes.size / row_size);
    td_shape all;
    TD_TRY(
        td_shape_concatenate(&(td_shape){.rank = 1, .dims = &row_count}, shape, arena, &all, err));
    array->rank = all.rank;
    array->dims = all.dims;
    array->count *= row_count;
    return TD_OK;
}
