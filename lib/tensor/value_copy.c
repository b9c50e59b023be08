/* Copies and slices of values. */
#include <inttypes.h>

#include "tensor/value.h"

static const int64_t *copy_from_zero(const int64_t *at, int64_t count, td_arena *arena)
{
    int64_t *copy = TD_ARENA_NEW(arena, int64_t, (size_t)count + 1);
    for (int64_t i = 0; copy && i <= count; i++) {
        copy[i] = at[i] - at[0];
    }
    return copy;
}

typedef struct copying {
    td_arena *arena;
    td_array_test *leaves_data;
    void *context;
} copying;

/* Each of these replaces what its argument borrows, and says whether memory sufficed. */
static bool own_array(td_array *array, const copying *job)
{
    td_arena *arena = job->arena;
    size_t rank = (size_t)array->rank;
    array->dims = td_arena_copy(arena, array->dims, rank * sizeof *array->dims);
    if (!job->leaves_data || !job->leaves_data(job->context, array)) {
        array->data = td_arena_copy(arena, array->data, td_array_data_size(array));
    }
    bool ok = array->dims && array->data;
    if (array->layout) {
        array->layout = td_arena_copy(arena, array->layout, rank);
        ok = ok && array->layout;
    }
    if (array->refusal) {
        array->refusal = td_arena_copy(arena, array->refusal, sizeof *array->refusal);
        ok = ok && array->refusal;
    }
    if (td_dtype_is_text(array->dtype)) {
        array->offsets = copy_from_zero(array->offsets, array->count, arena);
        ok = ok && array->offsets;
    }
    td_splits *splits = td_arena_copy(arena, array->splits, array->split_count * sizeof *splits);
    ok = ok && splits;
    for (int k = 0; ok && k < array->split_count; k++) {
        splits[k].at = copy_from_zero(splits[k].at, splits[k].count, arena);
        ok = splits[k].at != NULL;
    }
    array->splits = array->split_count ? splits : NULL;
    return ok;
}

static bool own_names(td_value *record, td_arena *arena)
{
    td_str *names = td_arena_copy(arena, record->names, record->count * sizeof *names);
    bool ok = names != NULL;
    for (size_t i = 0; ok && i < record->count; i++) {
        names[i].data = td_arena_copy(arena, names[i].data, names[i].size);
        ok = names[i].data != NULL;
    }
    record->names = names;
    return ok;
}

static bool own_value(td_value *value, const copying *job)
{
    td_arena *arena = job->arena;
    if (value->structure == TD_ARRAY) {
        return own_array(&value->array, job);
    }
    td_value *members = td_arena_copy(arena, value->members, value->count * sizeof *members);
    bool ok = members != NULL;
    for (size_t i = 0; ok && i < value->count; i++) {
        ok = own_value(&members[i], job);
    }
    value->members = members;
    return ok && (value->structure == TD_TUPLE || own_names(value, arena));
}

td_code td_value_copy(const td_value *value, td_arena *arena, td_value *copy, td_error *err)
{
    return td_value_copy_except(value, NULL, NULL, arena, copy, err);
}

td_code td_value_copy_except(const td_value *value, td_array_test *leaves_data, void *context,
                             td_arena *arena, td_value *copy, td_error *err)
{
    td_value owned = *value;
    if (!own_value(&owned, &(copying){arena, leaves_data, context})) {
        return td_fail_memory(err);
    }
    *copy = owned;
    return TD_OK;
}

static td_code slice_array(td_array *array, int64_t start, int64_t stop, td_arena *arena,
                           td_error *err)
{
    if (array->rank == 0 || start < 0 || start > stop || stop > array->dims[0]) {
        return td_fail(err, TD_ERR_RANGE, "there are no rows %" PRId64 " to %" PRId64, start, stop);
    }
    int64_t *dims = td_arena_copy(arena, array->dims, array->rank * sizeof *dims);
    td_splits *splits = TD_ARENA_NEW(arena, td_splits, array->split_count);
    if (!dims || !splits) {
        return td_fail_memory(err);
    }
    dims[0] = stop - start;
    for (int k = 0; k < array->split_count; k++) {
        const int64_t *at = array->splits[k].at;
        splits[k] = (td_splits){at + start, stop - start};
        start = at[start] - at[0];
        stop = at[stop] - at[0];
    }
    for (int i = array->split_count + 1; i < array->rank; i++) {
        start *= dims[i];
        stop *= dims[i];
    }
    size_t skipped = (size_t)start * td_dtype_size(array->dtype);
    if (td_dtype_is_text(array->dtype)) {
        skipped = (size_t)(array->offsets[start] - array->offsets[0]);
        array->offsets += start;
    }
    array->data = skipped ? (const char *)array->data + skipped : array->data;
    array->dims = dims;
    array->splits = array->split_count ? splits : NULL;
    array->count = stop - start;
    return TD_OK;
}

td_code td_value_slice(const td_value *rows, int64_t start, int64_t stop, td_arena *arena,
                       td_value *slice, td_error *err)
{
    *slice = *rows;
    if (rows->structure == TD_ARRAY) {
        return slice_array(&slice->array, start, stop, arena, err);
    }
    td_value *members = TD_ARENA_NEW(arena, td_value, rows->count);
    if (!members) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < rows->count; i++) {
        TD_TRY(td_value_slice(&rows->members[i], start, stop, arena, &members[i], err));
    }
    slice->members = members;
    return TD_OK;
}
