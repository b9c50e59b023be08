/* The typed forms of an array: the protocol's tensor, and msgpack-numpy's map. */
#include "protocol/forms.h"
#include "tensor/ragged.h"

static td_code read_dims(const msgpack_object *object, td_arena *arena, td_array *array,
                         td_error *err)
{
    td_shape shape;
    TD_TRY(td_unpack_shape(object, arena, &shape, err));
    if (shape.rank == TD_UNKNOWN_RANK || shape.names) {
        return td_fail(err, TD_ERR_INVALID, "a tensor's shape must hold lengths or nil, got %s",
                       td_shape_format(&shape).text);
    }
    array->rank = shape.rank;
    array->dims = shape.dims;
    return TD_OK;
}

static td_code take_numbers(td_str data, td_array *array, td_error *err)
{
    size_t size = td_dtype_size(array->dtype); /* a power of two */
    if (data.size & (size - 1)) {
        return td_fail(err, TD_ERR_INVALID, "%zu bytes of data are no whole number of %s elements",
                       data.size, td_dtype_name(array->dtype));
    }
    array->data = data.data;
    array->count = (int64_t)(data.size >> __builtin_ctzl(size));
    return TD_OK;
}

static td_code read_numbers(const td_unpacker *unpacker, const msgpack_object *object,
                            td_array *array, td_error *err)
{
    td_str data = {0};
    if (object->type == MSGPACK_OBJECT_BIN) {
        data = (td_str){object->via.bin.ptr, object->via.bin.size};
    } else if (object->type != MSGPACK_OBJECT_EXT) {
        return td_fail_expected(err, "a bin as a numeric tensor's data", object);
    } else if (unpacker->find_data) {
        TD_TRY(unpacker->find_data(unpacker->context, &object->via.ext, &data, err));
    } else {
        return td_fail(err, TD_ERR_DTYPE, "expected a bin as a tensor's data, got an ext type");
    }
    return take_numbers(data, array, err);
}

static td_code read_texts(const msgpack_object *object, td_arena *arena, td_array *array,
                          td_error *err)
{
    if (object->type != MSGPACK_OBJECT_ARRAY) {
        return td_fail_expected(err, "an array as a text tensor's data", object);
    }
    size_t count = object->via.array.size;
    const msgpack_object *elements = object->via.array.ptr;
    int64_t *offsets = TD_ARENA_NEW(arena, int64_t, count + 1);
    if (!offsets) {
        return td_fail_memory(err);
    }
    offsets[0] = 0;
    for (size_t i = 0; i < count; i++) {
        td_str text;
        if (!td_object_text(&elements[i], &text)) {
            return td_fail_expected(err, "str or bin in a text tensor's data", &elements[i]);
        }
        offsets[i + 1] = offsets[i] + (int64_t)text.size;
    }
    char *data = td_arena_alloc(arena, (size_t)offsets[count]);
    if (!data) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        memcpy(data + offsets[i], elements[i].via.str.ptr, elements[i].via.str.size);
    }
    array->data = data;
    array->offsets = offsets;
    array->count = (int64_t)count;
    return TD_OK;
}

static td_code read_splits(const td_unpacker *unpacker, const msgpack_object *object,
                           td_array *array, td_error *err)
{
    if (object->type != MSGPACK_OBJECT_ARRAY) {
        return td_fail_expected(err, "an array of vectors as the splits", object);
    }
    size_t levels = object->via.array.size;
    if (levels > (size_t)array->rank) {
        return td_fail(err, TD_ERR_INVALID, "%zu vectors of splits are too many for rank %d",
                       levels, array->rank);
    }
    td_splits *splits = TD_ARENA_NEW(unpacker->arena, td_splits, levels);
    if (!splits) {
        return td_fail_memory(err);
    }
    for (size_t k = 0; k < levels; k++) {
        int64_t *bounds = NULL;
        size_t size = 0;
        if (td_unpack_bounds(unpacker, &object->via.array.ptr[k], &bounds, &size, err)) {
            return td_error_prefix(err, "splits");
        }
        TD_TRY(td_splits_from_bounds(bounds, size, &splits[k], err));
    }
    array->splits = splits;
    array->split_count = (int)levels;
    return TD_OK;
}

static td_code read_tensor(const td_unpacker *unpacker, const td_map_keys *keys, td_array *array,
                           td_error *err)
{
    td_arena *arena = unpacker->arena;
    TD_TRY(td_map_keys_check(keys, true, err));
    TD_TRY(td_unpack_dtype(keys->dtype, &array->dtype, err));
    TD_TRY(read_dims(keys->shape, arena, array, err));
    TD_TRY(td_unpack_layout(keys->layout, array->rank, arena, &array->layout, err));
    if (keys->splits && keys->splits->type != MSGPACK_OBJECT_NIL) {
        TD_TRY(read_splits(unpacker, keys->splits, array, err));
    }
    return td_dtype_is_text(array->dtype) ? read_texts(keys->data, arena, array, err)
                                          : read_numbers(unpacker, keys->data, array, err);
}

static bool is_byte_order(char mark)
{
    return mark == '<' || mark == '>' || mark == '|' || mark == '=';
}

/* `code` is NumPy's, with no byte order: "f4". */
static td_dtype numpy_dtype(td_str code)
{
    static const char *const codes[] = {
        [TD_BOOL] = "b1",      [TD_INT8] = "i1",        [TD_INT16] = "i2",   [TD_INT32] = "i4",
        [TD_INT64] = "i8",     [TD_UINT8] = "u1",       [TD_UINT16] = "u2",  [TD_UINT32] = "u4",
        [TD_UINT64] = "u8",    [TD_FLOAT16] = "f2",     [TD_FLOAT32] = "f4", [TD_FLOAT64] = "f8",
        [TD_COMPLEX64] = "c8", [TD_COMPLEX128] = "c16",
    };
    for (size_t i = 0; i < TD_COUNT(codes); i++) {
        if (codes[i] && td_str_is(code, codes[i])) {
            return (td_dtype)i;
        }
    }
    return TD_DTYPE_UNKNOWN;
}

static td_code swap_bytes(td_array *array, size_t size, td_arena *arena, td_error *err)
{
    size_t last = td_dtype_size(td_dtype_part(array->dtype)) - 1;
    const char *source = array->data;
    char *target = td_arena_alloc(arena, size);
    if (!target) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < size; i++) {
        target[i] = source[i ^ last];
    }
    array->data = target;
    return TD_OK;
}

static td_code read_numpy(const td_map_keys *keys, td_arena *arena, td_array *array, td_error *err)
{
    td_str type = TD_STR("structured or object"), data = {0};
    if (td_object_text(keys->type, &type) && type.size > 0 && is_byte_order(type.data[0])) {
        array->dtype = numpy_dtype((td_str){type.data + 1, type.size - 1});
    }
    if (array->dtype == TD_DTYPE_UNKNOWN) {
        return td_fail(err, TD_ERR_DTYPE, "expected a numeric NumPy array, got the type %.*s",
                       TD_STR_ARG(type));
    }
    bool is_array = false;
    if (td_unpack_bool(keys->nd, &is_array, err) || td_unpack_text(keys->data, &data, err)) {
        return td_error_prefix(err, "msgpack-numpy's map");
    }
    if (is_array && !keys->shape) {
        return td_fail(err, TD_ERR_INVALID, "msgpack-numpy's map has no shape");
    }
    if (is_array) {
        TD_TRY(read_dims(keys->shape, arena, array, err));
    }
    TD_TRY(take_numbers(data, array, err));
    return type.data[0] == '>' ? swap_bytes(array, data.size, arena, err) : TD_OK;
}

td_code td_unpack_tensor(const td_unpacker *unpacker, const td_map_keys *keys, td_array *array,
                         td_error *err)
{
    static const td_array empty; /* at this size, copying is quicker than clearing */
    memcpy(array, &empty, sizeof empty);
    TD_TRY(keys->form == TD_MAP_TENSOR ? read_tensor(unpacker, keys, array, err)
                                       : read_numpy(keys, unpacker->arena, array, err));
    return td_array_check(array, err);
}
