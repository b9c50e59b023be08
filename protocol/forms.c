#include "protocol/forms.h"

#include <inttypes.h>

static const msgpack_object **slot_for(td_map_keys *keys, td_str key)
{
    return td_str_is(key, "dtype")    ? &keys->dtype
           : td_str_is(key, "shape")  ? &keys->shape
           : td_str_is(key, "data")   ? &keys->data
           : td_str_is(key, "layout") ? &keys->layout
           : td_str_is(key, "splits") ? &keys->splits
           : td_str_is(key, "nd")     ? &keys->nd
           : td_str_is(key, "type")   ? &keys->type
                                      : NULL;
}

void td_map_keys_read(const msgpack_object *map, td_map_keys *keys)
{
    *keys = (td_map_keys){0};
    td_str key = {0};
    for (size_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        const msgpack_object **slot = td_object_text(&pair->key, &key) ? slot_for(keys, key) : NULL;
        if (slot && !*slot) {
            *slot = &pair->val;
        } else if (!keys->other) {
            keys->other = &pair->key;
        }
    }
    if (keys->data && keys->dtype && keys->shape) {
        keys->form = TD_MAP_TENSOR;
    } else if (keys->data && keys->nd && keys->type) {
        keys->form = TD_MAP_NUMPY;
    } else if (map->via.map.size == 1 && td_str_is(key, "tuple")) {
        keys->form = TD_MAP_TUPLE;
    } else if (map->via.map.size == 1 && td_str_is(key, "record")) {
        keys->form = TD_MAP_RECORD;
    }
}

td_code td_map_keys_check(const td_map_keys *keys, bool is_tensor, td_error *err)
{
    td_str key = td_str_from(keys->nd ? "nd" : keys->type ? "type" : NULL);
    if (!is_tensor && (keys->data || keys->splits)) {
        key = td_str_from(keys->data ? "data" : "splits");
    }
    if (keys->other && !td_object_text(keys->other, &key)) {
        return td_fail_expected(err, "text as a key", keys->other);
    }
    return key.data ? td_fail(err, TD_ERR_INVALID, "%s has an unknown or repeated key, \"%.*s\"",
                              is_tensor ? "a tensor" : "a spec", TD_STR_ARG(key))
                    : TD_OK;
}

bool td_object_is_bare_record(const msgpack_object *object)
{
    if (object->type != MSGPACK_OBJECT_MAP) {
        return false;
    }
    td_map_keys keys;
    td_map_keys_read(object, &keys);
    return keys.form == TD_MAP_BARE;
}

td_code td_unwrap(const msgpack_object *map, td_map_form form, td_member_objects *members,
                  td_error *err)
{
    const msgpack_object *container = form == TD_MAP_BARE ? map : &map->via.map.ptr[0].val;
    bool tuple = form == TD_MAP_TUPLE;
    if (container->type != (tuple ? MSGPACK_OBJECT_ARRAY : MSGPACK_OBJECT_MAP)) {
        return td_fail_expected(err, tuple ? "an array under 'tuple'" : "a map under 'record'",
                                container);
    }
    *members =
        (td_member_objects){tuple ? TD_TUPLE : TD_RECORD,
                            tuple ? container->via.array.size : container->via.map.size, container};
    return TD_OK;
}

td_code td_unpack_member_names(const td_member_objects *members, td_arena *arena,
                               const td_str **names, td_error *err)
{
    *names = NULL;
    if (members->structure == TD_TUPLE) {
        return TD_OK;
    }
    td_str *list = TD_ARENA_NEW(arena, td_str, members->count);
    if (!list) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < members->count; i++) {
        const msgpack_object *key = &members->container->via.map.ptr[i].key;
        if (!td_object_text(key, &list[i])) {
            return td_fail_expected(err, "text as a member's name", key);
        }
    }
    *names = list;
    return TD_OK;
}

td_code td_unpack_dtype(const msgpack_object *object, td_dtype *dtype, td_error *err)
{
    td_str name;
    if (!td_object_text(object, &name)) {
        return td_fail_expected(err, "the name of a dtype", object);
    }
    *dtype = td_dtype_from_name(name);
    return *dtype
               ? TD_OK
               : td_fail(err, TD_ERR_INVALID,
                         "unknown dtype \"%.*s\": expected bool, int8 to int64, uint8 to uint64, "
                         "float16 to float64, bfloat16, complex64, complex128, string or bytes",
                         TD_STR_ARG(name));
}

td_code td_unpack_layout(const msgpack_object *object, int rank, td_arena *arena,
                         const uint8_t **layout, td_error *err)
{
    *layout = NULL;
    if (!object || object->type == MSGPACK_OBJECT_NIL) {
        return TD_OK;
    }
    if (object->type != MSGPACK_OBJECT_ARRAY) {
        return td_fail_expected(err, "an array as the layout", object);
    }
    if (object->via.array.size != (int64_t)rank) {
        return td_fail(err, TD_ERR_INVALID,
                       "a layout of length %" PRIu32 " needs a shape of that rank",
                       object->via.array.size);
    }
    uint8_t *order = td_arena_alloc(arena, (size_t)rank);
    if (!order) {
        return td_fail_memory(err);
    }
    for (int i = 0; i < rank; i++) {
        int64_t axis = 0;
        if (td_unpack_int(&object->via.array.ptr[i], &axis, err)) {
            return td_error_prefix(err, "layout");
        }
        if (axis < 0 || axis >= rank) {
            return td_fail(err, TD_ERR_INVALID, "a layout's entries are from 0 to %d, got %" PRId64,
                           rank - 1, axis);
        }
        order[i] = (uint8_t)axis;
    }
    *layout = order;
    return TD_OK;
}
