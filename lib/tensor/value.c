#include "tensor/value.h"

#include <inttypes.h>

#include "tensor/layout.h"
#include "tensor/members.h"
#include "tensor/ragged.h"

td_value td_value_dense(td_dtype dtype, int rank, const int64_t *dims, const void *data)
{
    int64_t count = td_shape_element_count(&(td_shape){.rank = rank, .dims = dims});
    return (td_value){
        .array = {.dtype = dtype, .rank = rank, .dims = dims, .count = count, .data = data}};
}

void *td_value_alloc(td_value *value, td_dtype dtype, int rank, const int64_t *dims,
                     td_arena *arena)
{
    const int64_t *own_dims = td_arena_copy(arena, dims, (size_t)rank * sizeof *dims);
    if (!own_dims) {
        return NULL;
    }
    *value = td_value_dense(dtype, rank, own_dims, NULL);
    size_t size = td_size_multiply((size_t)value->array.count, td_dtype_size(dtype));
    void *data = td_arena_alloc_result(arena, size, TD_FILLED_NOW);
    value->array.data = data;
    return data;
}

bool td_value_stack(td_value *rows, const td_array *first, size_t stride, int64_t count,
                    td_arena *arena)
{
    size_t size = (size_t)first->count * td_dtype_size(first->dtype);
    const void *data = td_arena_gather(arena, first->data, stride, (size_t)count, size);
    int64_t *dims = TD_ARENA_NEW(arena, int64_t, (size_t)first->rank + 1);
    if (!data || !dims) {
        return false;
    }
    dims[0] = count;
    for (int i = 0; i < first->rank; i++) {
        dims[i + 1] = first->dims[i];
    }
    *rows = td_value_dense(first->dtype, first->rank + 1, dims, data);
    return true;
}

static td_code check_dims(const td_array *array, const td_shape *shape, td_error *err)
{
    if (array->rank < 0 || array->rank > TD_RANK_CEILING) {
        return td_fail(err, TD_ERR_INVALID, "a tensor's rank must be from 0 to %d, got %d",
                       TD_RANK_CEILING, array->rank);
    }
    for (int i = 0; i < array->rank; i++) {
        if (array->dims[i] < (i == 0 ? 0 : TD_RAGGED)) {
            return td_fail(err, TD_ERR_INVALID, "dimension %d of shape %s must be a length", i,
                           td_shape_format(shape).text);
        }
    }
    if (td_shape_extent(shape, 1) < 0) {
        return td_fail(err, TD_ERR_INVALID, "the size of shape %s overflows",
                       td_shape_format(shape).text);
    }
    int levels = TD_MAX(td_shape_last_ragged(shape), 0);
    if (array->split_count != levels) {
        return td_fail(err, TD_ERR_INVALID, "shape %s needs %d vectors of splits, got %d",
                       td_shape_format(shape).text, levels, array->split_count);
    }
    return td_layout_check(array->layout, shape, array->dtype, err);
}

static td_code check_level(td_splits splits, int64_t runs, int64_t dim, int axis, td_error *err)
{
    if (splits.count != runs) {
        return td_fail(err, TD_ERR_INVALID,
                       "the splits of dimension %d must bound %" PRId64 " runs, got %" PRId64, axis,
                       runs, splits.count);
    }
    TD_TRY(td_splits_check(splits, err));
    for (int64_t i = 0; dim != TD_RAGGED && i < runs; i++) {
        if (td_splits_length(splits, i) != dim) {
            return td_fail(err, TD_ERR_INVALID,
                           "dimension %d is %" PRId64 ", but its splits have a run of %" PRId64,
                           axis, dim, td_splits_length(splits, i));
        }
    }
    return TD_OK;
}

td_code td_array_check(const td_array *array, td_error *err)
{
    td_shape shape = {.rank = array->rank, .dims = array->dims};
    if (array->dtype < TD_BOOL || array->dtype > TD_BYTES) {
        return td_fail(err, TD_ERR_INVALID, "no dtype has the number %d", (int)array->dtype);
    }
    TD_TRY(check_dims(array, &shape, err));
    int64_t count = 1, size = 0;
    bool overflowed = false;
    for (int i = 0; i < array->rank; i++) {
        if (i > 0 && i <= array->split_count) {
            TD_TRY(check_level(array->splits[i - 1], count, array->dims[i], i, err));
            count = td_splits_total(array->splits[i - 1]);
        } else {
            overflowed |= __builtin_mul_overflow(count, array->dims[i], &count);
        }
    }
    if (overflowed || __builtin_mul_overflow(count, td_dtype_size(array->dtype), &size)) {
        return td_fail(err, TD_ERR_INVALID, "the size of shape %s with these splits overflows",
                       td_shape_format(&shape).text);
    }
    if (count != array->count) {
        return td_fail(err, TD_ERR_INVALID,
                       "shape %s needs %" PRId64 " elements of data, got %" PRId64,
                       td_shape_format(&shape).text, count, array->count);
    }
    return td_dtype_is_text(array->dtype) ? td_splits_check((td_splits){array->offsets, count}, err)
                                          : TD_OK;
}

td_code td_value_refusal(const td_value *value, td_error *err)
{
    if (value->structure == TD_ARRAY && value->array.refusal) {
        *err = *value->array.refusal;
        return err->code;
    }
    for (size_t i = 0; i < value->count; i++) {
        if (td_value_refusal(&value->members[i], err)) {
            return td_error_in_member(err, value->names, i);
        }
    }
    return TD_OK;
}

size_t td_value_size(const td_value *value)
{
    size_t size = 0;
    if (value->structure != TD_ARRAY) {
        for (size_t i = 0; i < value->count; i++) {
            size += td_value_size(&value->members[i]);
        }
        return size;
    }
    const td_array *array = &value->array;
    for (int k = 0; k < array->split_count; k++) {
        size += ((size_t)array->splits[k].count + 1) * sizeof(int64_t);
    }
    if (td_dtype_is_text(array->dtype)) {
        size += ((size_t)array->count + 1) * sizeof(int64_t);
    }
    return size + td_array_data_size(array);
}

int64_t td_value_row_count(const td_value *rows)
{
    while (rows->structure != TD_ARRAY) {
        rows = &rows->members[0];
    }
    return rows->array.rank > 0 ? rows->array.dims[0] : 0;
}

td_code td_value_find_field(const td_value *value, td_member_keys path, const td_value **found,
                            td_error *err)
{
    for (size_t i = 0; i < path.count; i++) {
        size_t index = 0;
        TD_TRY(td_members_find(TD_MEMBERS(value), path.keys[i], &index, err));
        value = &value->members[index];
    }
    *found = value;
    return TD_OK;
}
