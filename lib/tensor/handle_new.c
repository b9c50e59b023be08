/* The public ways to make a tensor. */
#include <inttypes.h>
#include <stdlib.h>

#include "tensor/handle.h"
#include "tensor/members.h"
#include "tensor/ragged.h"

static td_code fail_null(const char *what, td_error *err)
{
    return td_fail(err, TD_ERR_INVALID, "%s is NULL", what);
}

static td_code describe(td_dtype dtype, int rank, const int64_t *dims, const uint8_t *layout,
                        td_value *value, td_error *err)
{
    if (rank < 0 || rank > TD_RANK_CEILING) {
        return td_fail(err, TD_ERR_INVALID, "a tensor's rank must be from 0 to %d, got %d",
                       TD_RANK_CEILING, rank);
    }
    if (rank > 0 && !dims) {
        return fail_null("dims", err);
    }
    for (int i = 0; i < rank; i++) {
        if (dims[i] < 0) {
            return td_fail(err, TD_ERR_INVALID, "dimension %d must be a length, got %" PRId64, i,
                           dims[i]);
        }
    }
    *value = td_value_dense(dtype, rank, dims, NULL);
    value->array.layout = layout;
    return td_array_check(&value->array, err);
}

td_code td_value_describe_dense(td_dtype dtype, int rank, const int64_t *dims,
                                const uint8_t *layout, td_value *value, td_error *err)
{
    if (td_dtype_is_text(dtype)) {
        return td_fail(err, TD_ERR_DTYPE, "expected a numeric dtype, got %s", td_dtype_name(dtype));
    }
    return describe(dtype, rank, dims, layout, value, err);
}

/* Releases the owner if it fails. */
static td_code adopt_or_release(const td_value *value, void (*release)(void *), void *context,
                                td_tensor **tensor, td_error *err)
{
    td_tensor_owner owner = {.release = release, .context = context};
    td_code code = td_tensor_adopt(value, &owner, tensor, err);
    if (code != TD_OK) {
        release(context);
    }
    return code;
}

td_code td_tensor_new(td_dtype dtype, int rank, const int64_t *dims, const void *data,
                      td_tensor **tensor, td_error *err)
{
    td_value value;
    TD_TRY(td_value_describe_dense(dtype, rank, dims, NULL, &value, err));
    size_t size = td_array_data_size(&value.array);
    if (size && !data) {
        return fail_null("data", err);
    }
    void *copy = malloc(TD_MAX(size, 1));
    if (!copy) {
        return td_fail_memory(err);
    }
    value.array.data = size ? memcpy(copy, data, size) : copy;
    return adopt_or_release(&value, free, copy, tensor, err);
}

td_code td_tensor_wrap(td_dtype dtype, int rank, const int64_t *dims, const uint8_t *layout,
                       const void *data, void (*release)(void *context), void *context,
                       td_tensor **tensor, td_error *err)
{
    td_value value;
    TD_TRY(td_value_describe_dense(dtype, rank, dims, layout, &value, err));
    if (value.array.count && !data) {
        return fail_null("data", err);
    }
    value.array.data = data;
    return td_tensor_adopt(&value, &(td_tensor_owner){.release = release, .context = context},
                           tensor, err);
}

static td_str item_at(const char *const *items, const size_t *sizes, int64_t index)
{
    return sizes ? (td_str){items[index], sizes[index]} : td_str_from(items[index]);
}

static td_code measure_text(td_dtype dtype, const char *const *items, const size_t *sizes,
                            int64_t count, size_t *total, td_error *err)
{
    *total = ((size_t)count + 1) * sizeof(int64_t);
    for (int64_t i = 0; i < count; i++) {
        td_str item = item_at(items, sizes, i);
        if (!item.data && (item.size || !sizes)) {
            return td_fail(err, TD_ERR_INVALID, "item %" PRId64 " is NULL", i);
        }
        if (dtype == TD_STRING && !td_utf8_valid(item)) {
            return td_fail(err, TD_ERR_DTYPE, "item %" PRId64 " is not UTF-8", i);
        }
        if (__builtin_add_overflow(*total, item.size, total)) {
            return td_fail_memory(err);
        }
    }
    return TD_OK;
}

td_code td_tensor_new_text(td_dtype dtype, int rank, const int64_t *dims, const char *const *items,
                           const size_t *sizes, td_tensor **tensor, td_error *err)
{
    if (!td_dtype_is_text(dtype)) {
        return td_fail(err, TD_ERR_DTYPE, "expected string or bytes, got %s", td_dtype_name(dtype));
    }
    td_value value;
    TD_TRY(describe(TD_INT64, rank, dims, NULL, &value, err)); /* as its offsets are */
    int64_t count = value.array.count;
    if (count && !items) {
        return fail_null("items", err);
    }
    size_t total = 0;
    TD_TRY(measure_text(dtype, items, sizes, count, &total, err));
    int64_t *offsets = malloc(total);
    if (!offsets) {
        return td_fail_memory(err);
    }
    char *data = (char *)(offsets + count + 1);
    offsets[0] = 0;
    for (int64_t i = 0; i < count; i++) {
        td_str item = item_at(items, sizes, i);
        if (item.size) {
            memcpy(data + offsets[i], item.data, item.size);
        }
        offsets[i + 1] = offsets[i] + (int64_t)item.size;
    }
    value.array.dtype = dtype;
    value.array.data = data;
    value.array.offsets = offsets;
    return adopt_or_release(&value, free, offsets, tensor, err);
}

/* The tensors that a larger one is made of, and after them any memory of its own. */
typedef struct parts {
    size_t count;
    td_tensor *tensors[];
} parts;

static parts *retain_parts(const td_tensor *const *tensors, size_t count, size_t extra)
{
    parts *held = malloc(sizeof *held + count * sizeof *held->tensors + extra);
    if (held) {
        held->count = count;
        for (size_t i = 0; i < count; i++) {
            held->tensors[i] = td_tensor_retain(tensors[i]);
        }
    }
    return held;
}

static void release_parts(void *context)
{
    parts *held = context;
    for (size_t i = 0; i < held->count; i++) {
        td_tensor_release(held->tensors[i]);
    }
    free(held);
}

td_code td_tensor_new_ragged(const td_tensor *values, const int64_t *splits, int64_t row_count,
                             td_tensor **tensor, td_error *err)
{
    if (!values || !splits) {
        return fail_null(values ? "splits" : "values", err);
    }
    const td_array *inner = &td_tensor_value(values)->array;
    if (inner->rank < 1 || inner->rank == TD_RANK_CEILING || inner->layout || row_count < 0) {
        return td_fail(err, TD_ERR_INVALID,
                       "ragged rows need a row-major array of rank 1 to %d, and "
                       "a row count of 0 or more",
                       TD_RANK_CEILING - 1);
    }
    td_splits levels[TD_RANK_CEILING];
    TD_TRY(td_splits_from_bounds(splits, (size_t)row_count + 1, &levels[0], err));
    if (splits[row_count] != inner->dims[0]) {
        return td_fail(err, TD_ERR_INVALID, "the splits must end at %" PRId64 ", got %" PRId64,
                       inner->dims[0], splits[row_count]);
    }
    size_t size = ((size_t)row_count + 1) * sizeof *splits;
    parts *held = retain_parts(&values, 1, size);
    if (!held) {
        return td_fail_memory(err);
    }
    levels[0].at = memcpy(held->tensors + 1, splits, size);
    for (int k = 0; k < inner->split_count; k++) {
        levels[k + 1] = inner->splits[k];
    }
    int64_t dims[TD_RANK_CEILING] = {row_count, TD_RAGGED};
    memcpy(dims + 2, inner->dims + 1, (size_t)(inner->rank - 1) * sizeof *dims);
    td_value value = {.array = *inner};
    value.array.rank++;
    value.array.dims = dims;
    value.array.split_count++;
    value.array.splits = levels;
    return adopt_or_release(&value, release_parts, held, tensor, err);
}

td_code td_handle_names(const char *const *names, size_t count, td_arena *arena,
                        const td_str **checked, td_error *err)
{
    td_str *texts = TD_ARENA_NEW(arena, td_str, count);
    if (!texts) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        if (!names || !names[i]) {
            return fail_null("a member's name", err);
        }
        texts[i] = td_str_from(names[i]);
    }
    *checked = texts;
    return td_member_names_check(texts, count, err);
}

static td_code join(td_value *whole, const char *const *names, const td_tensor *const *members,
                    td_arena *arena, td_tensor **tensor, td_error *err)
{
    if (whole->count == 0) {
        return td_fail(err, TD_ERR_INVALID, "%s needs at least one member",
                       td_structure_name(whole->structure));
    }
    td_value *values = TD_ARENA_NEW(arena, td_value, whole->count);
    if (!values) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < whole->count; i++) {
        if (!members || !members[i]) {
            return fail_null("a member", err);
        }
        values[i] = *td_tensor_value(members[i]);
    }
    whole->members = values;
    if (whole->structure == TD_RECORD) {
        TD_TRY(td_handle_names(names, whole->count, arena, &whole->names, err));
    }
    parts *held = retain_parts(members, whole->count, 0);
    return held ? adopt_or_release(whole, release_parts, held, tensor, err) : td_fail_memory(err);
}

static td_code new_structure(td_structure structure, size_t count, const char *const *names,
                             const td_tensor *const *members, td_tensor **tensor, td_error *err)
{
    td_arena arena = {0};
    td_value whole = {.structure = structure, .count = count};
    td_code code = join(&whole, names, members, &arena, tensor, err);
    td_arena_free(&arena);
    return code;
}

td_code td_tensor_new_tuple(size_t count, const td_tensor *const *members, td_tensor **tensor,
                            td_error *err)
{
    return new_structure(TD_TUPLE, count, NULL, members, tensor, err);
}

td_code td_tensor_new_record(size_t count, const char *const *names,
                             const td_tensor *const *members, td_tensor **tensor, td_error *err)
{
    return new_structure(TD_RECORD, count, names, members, tensor, err);
}
