/* Scalars, vectors and member keys from MessagePack. */
#include "protocol/unpack.h"

#include <inttypes.h>

#include "protocol/forms.h"
#include "tensor/convert.h"

const char *td_object_kind(const msgpack_object *object)
{
    static const char *const kinds[] = {
        [MSGPACK_OBJECT_NIL] = "nil",
        [MSGPACK_OBJECT_BOOLEAN] = "a boolean",
        [MSGPACK_OBJECT_POSITIVE_INTEGER] = "an integer",
        [MSGPACK_OBJECT_NEGATIVE_INTEGER] = "an integer",
        [MSGPACK_OBJECT_FLOAT32] = "a float",
        [MSGPACK_OBJECT_FLOAT64] = "a float",
        [MSGPACK_OBJECT_STR] = "a string",
        [MSGPACK_OBJECT_ARRAY] = "an array",
        [MSGPACK_OBJECT_MAP] = "a map",
        [MSGPACK_OBJECT_BIN] = "a bin",
        [MSGPACK_OBJECT_EXT] = "an ext type",
    };
    return kinds[object->type];
}

const msgpack_object *td_object_get(const msgpack_object *map, const char *key)
{
    td_str wanted = td_str_from(key);
    for (size_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
        td_str text;
        if (td_object_text(&map->via.map.ptr[i].key, &text) && td_str_equal(text, wanted)) {
            return &map->via.map.ptr[i].val;
        }
    }
    return NULL;
}

td_code td_unpack_bool(const msgpack_object *object, bool *value, td_error *err)
{
    if (object->type != MSGPACK_OBJECT_BOOLEAN) {
        return td_fail_expected(err, "a boolean", object);
    }
    *value = object->via.boolean;
    return TD_OK;
}

td_code td_unpack_int(const msgpack_object *object, int64_t *value, td_error *err)
{
    if (object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 > INT64_MAX) {
        return td_fail(err, TD_ERR_INVALID, "expected an integer that fits int64, got %" PRIu64,
                       object->via.u64);
    }
    if (object->type != MSGPACK_OBJECT_POSITIVE_INTEGER &&
        object->type != MSGPACK_OBJECT_NEGATIVE_INTEGER) {
        return td_fail_expected(err, "an integer", object);
    }
    *value = object->via.i64;
    return TD_OK;
}

td_code td_unpack_double(const msgpack_object *object, double *value, td_error *err)
{
    switch (object->type) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        *value = (double)object->via.u64;
        return TD_OK;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        *value = (double)object->via.i64;
        return TD_OK;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        *value = object->via.f64;
        return TD_OK;
    default:
        return td_fail_expected(err, "a number", object);
    }
}

td_code td_unpack_text(const msgpack_object *object, td_str *text, td_error *err)
{
    return td_object_text(object, text) ? TD_OK : td_fail_expected(err, "text", object);
}

static td_code read_vector(const td_unpacker *unpacker, const msgpack_object *object,
                           td_dtype dtype, void **values, size_t *count, bool *was_array,
                           td_error *err)
{
    td_value value;
    TD_TRY(td_unpack_value(unpacker, object, NULL, TD_ONE_ROW, &value, err));
    const td_array *array = &value.array;
    const char *wanted = dtype == TD_INT64 ? "integers" : "numbers";
    if (value.structure != TD_ARRAY || array->rank > 1 || (array->rank == 0 && !was_array)) {
        return td_fail(err, TD_ERR_INVALID, "expected a vector of %s, got %s", wanted,
                       value.structure == TD_ARRAY && array->rank > 1 ? "more dimensions"
                                                                      : td_object_kind(object));
    }
    if (array->count > 0 && !td_dtype_is_integer(array->dtype) &&
        !(td_dtype_is_float(array->dtype) && dtype == TD_FLOAT64)) {
        return td_fail(err, TD_ERR_INVALID, "expected %s, got %s", wanted,
                       td_dtype_name(array->dtype));
    }
    if (was_array) {
        *was_array = array->rank == 1;
    }
    *count = (size_t)array->count;
    *values = td_arena_array(unpacker->arena, *count, td_dtype_size(dtype));
    return *values ? td_convert(array->dtype, array->data, dtype, *values, *count, err)
                   : td_fail_memory(err);
}

/* A vector is an argument, not a row, so whatever is wrong with it is `invalid`. */
static td_code as_invalid(td_code code, td_error *err)
{
    if (code == TD_ERR_SHAPE || code == TD_ERR_DTYPE) {
        code = err->code = TD_ERR_INVALID;
    }
    return code;
}

td_code td_unpack_ints(const msgpack_object *object, td_arena *arena, int64_t **values,
                       size_t *count, bool *was_array, td_error *err)
{
    void *data = NULL;
    td_code code =
        read_vector(&(td_unpacker){.arena = arena}, object, TD_INT64, &data, count, was_array, err);
    *values = data;
    return as_invalid(code, err);
}

td_code td_unpack_bounds(const td_unpacker *unpacker, const msgpack_object *object,
                         int64_t **bounds, size_t *count, td_error *err)
{
    void *data = NULL;
    td_code code = read_vector(unpacker, object, TD_INT64, &data, count, NULL, err);
    *bounds = data;
    return as_invalid(code, err);
}

td_code td_unpack_doubles(const msgpack_object *object, td_arena *arena, double **values,
                          size_t *count, bool *was_array, td_error *err)
{
    void *data = NULL;
    td_code code = read_vector(&(td_unpacker){.arena = arena}, object, TD_FLOAT64, &data, count,
                               was_array, err);
    *values = data;
    return as_invalid(code, err);
}

td_code td_unpack_member_keys(const msgpack_object *object, td_arena *arena, td_member_keys *keys,
                              td_error *err)
{
    bool many = object->type == MSGPACK_OBJECT_ARRAY;
    size_t count = many ? object->via.array.size : 1;
    td_member_key *list = td_arena_zeroed(arena, count, sizeof *list);
    if (!list) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        const msgpack_object *key = many ? &object->via.array.ptr[i] : object;
        if (!td_object_text(key, &list[i].name) && td_unpack_int(key, &list[i].index, err)) {
            return td_fail_expected(err, "a member's name or index", key);
        }
    }
    *keys = (td_member_keys){list, count};
    return TD_OK;
}
