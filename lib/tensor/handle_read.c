/* What a tensor holds. A tuple's or record's `array` is empty, and so are an array's members. */
#include <inttypes.h>

#include "tensor/convert.h"
#include "tensor/handle.h"
#include "tensor/members.h"

static const td_array *array_of(const td_tensor *tensor)
{
    return &td_tensor_value(tensor)->array;
}

td_structure td_tensor_structure(const td_tensor *tensor)
{
    return td_tensor_value(tensor)->structure;
}

td_dtype td_tensor_dtype(const td_tensor *tensor)
{
    return array_of(tensor)->dtype;
}

int td_tensor_rank(const td_tensor *tensor)
{
    return array_of(tensor)->rank;
}

const int64_t *td_tensor_dims(const td_tensor *tensor)
{
    return array_of(tensor)->dims;
}

const uint8_t *td_tensor_layout(const td_tensor *tensor)
{
    return array_of(tensor)->layout;
}

int64_t td_tensor_element_count(const td_tensor *tensor)
{
    return array_of(tensor)->count;
}

const void *td_tensor_data(const td_tensor *tensor)
{
    return array_of(tensor)->data;
}

size_t td_tensor_data_size(const td_tensor *tensor)
{
    return td_array_data_size(array_of(tensor));
}

static td_code check_readable(const td_tensor *tensor, td_dtype dtype, int64_t count, td_error *err)
{
    const td_array *array = array_of(tensor);
    bool is_array = td_tensor_structure(tensor) == TD_ARRAY;
    if (!is_array || array->dtype != dtype) {
        return td_fail(err, TD_ERR_DTYPE, "asked for %s, but the tensor is %s",
                       td_dtype_name(dtype),
                       is_array ? td_dtype_name(array->dtype)
                                : td_structure_name(td_tensor_structure(tensor)));
    }
    if (td_dtype_is_text(dtype)) {
        return td_fail(err, TD_ERR_DTYPE, "text is read with td_tensor_text");
    }
    if (array->count != count) {
        return td_fail(err, TD_ERR_SHAPE,
                       "asked for %" PRId64 " elements, but the tensor has %" PRId64, count,
                       array->count);
    }
    return TD_OK;
}

td_code td_tensor_read(const td_tensor *tensor, td_dtype dtype, void *target, int64_t count,
                       td_error *err)
{
    if (!tensor || (!target && count)) {
        return td_fail(err, TD_ERR_INVALID, "the %s is NULL", tensor ? "target" : "tensor");
    }
    TD_TRY(check_readable(tensor, dtype, count, err));
    td_arena arena = {0};
    td_array ordered;
    td_code code = td_array_relayout(array_of(tensor), NULL, &arena, &ordered, err);
    if (code == TD_OK && count > 0) {
        memcpy(target, ordered.data, td_array_data_size(&ordered));
    }
    td_arena_free(&arena);
    return code;
}

const char *td_tensor_text(const td_tensor *tensor, int64_t index, size_t *size)
{
    const td_array *array = array_of(tensor);
    bool found = td_dtype_is_text(array->dtype) && index >= 0 && index < array->count;
    td_str text = found ? td_array_text(array, index) : (td_str){0};
    if (size) {
        *size = text.size;
    }
    return text.data;
}

const int64_t *td_tensor_splits(const td_tensor *tensor, int axis, int64_t *row_count)
{
    const td_array *array = array_of(tensor);
    td_splits splits =
        axis >= 1 && axis <= array->split_count ? array->splits[axis - 1] : (td_splits){0};
    if (row_count) {
        *row_count = splits.count;
    }
    return splits.at;
}

size_t td_tensor_member_count(const td_tensor *tensor)
{
    return td_tensor_value(tensor)->count;
}

const char *td_tensor_member_name(const td_tensor *tensor, size_t index)
{
    const td_value *value = td_tensor_value(tensor);
    return value->names && index < value->count ? value->names[index].data : NULL;
}

const td_tensor *td_tensor_field(const td_tensor *tensor, const char *name)
{
    const td_value *value = td_tensor_value(tensor);
    for (size_t i = 0; name && value->names && i < value->count; i++) {
        if (td_str_is(value->names[i], name)) {
            return td_tensor_member(tensor, i);
        }
    }
    return NULL;
}
