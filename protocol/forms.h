/* The maps that stand for specs and values: what the unpack files share. */
#ifndef TD_PROTOCOL_FORMS_H
#define TD_PROTOCOL_FORMS_H

#include "protocol/unpack.h"

typedef enum td_map_form {
    TD_MAP_BARE,
    TD_MAP_TUPLE,
    TD_MAP_RECORD,
    TD_MAP_TENSOR,
    TD_MAP_NUMPY,
} td_map_form;

/* The values under the keys that mean something, or NULL. */
typedef struct td_map_keys {
    td_map_form form;
    const msgpack_object *dtype, *shape, *data, *layout, *splits, *nd, *type;
    const msgpack_object *other; /* the first key that is none of those, or comes again */
} td_map_keys;

void td_map_keys_read(const msgpack_object *map, td_map_keys *keys);

/* Fails with `invalid` if there is a key that an array's spec, or a tensor, does not have. */
td_code td_map_keys_check(const td_map_keys *keys, bool is_tensor, td_error *err);

/* The members of a tuple or record, in a wrapper or bare. */
typedef struct td_member_objects {
    td_structure structure;
    size_t count;
    const msgpack_object *container;
} td_member_objects;

/* A wrapper that holds the wrong kind of container is `invalid`. */
td_code td_unwrap(const msgpack_object *map, td_map_form form, td_member_objects *members,
                  td_error *err);

static inline const msgpack_object *td_member_object(const td_member_objects *members, size_t index)
{
    return members->structure == TD_TUPLE ? &members->container->via.array.ptr[index]
                                          : &members->container->via.map.ptr[index].val;
}

/* A record's keys must be text. A tuple gives NULL. */
td_code td_unpack_member_names(const td_member_objects *members, td_arena *arena,
                               const td_str **names, td_error *err);

td_code td_unpack_dtype(const msgpack_object *object, td_dtype *dtype, td_error *err);

/* NULL and nil give NULL. td_layout_check has yet to see the result. */
td_code td_unpack_layout(const msgpack_object *object, int rank, td_arena *arena,
                         const uint8_t **layout, td_error *err);

/* td_unpack_ints for a vector of splits, whose data may lie where its tensor's does. */
td_code td_unpack_bounds(const td_unpacker *unpacker, const msgpack_object *object,
                         int64_t **bounds, size_t *count, td_error *err);

/* A map of the form TD_MAP_TENSOR or TD_MAP_NUMPY. */
td_code td_unpack_tensor(const td_unpacker *unpacker, const td_map_keys *keys, td_array *array,
                         td_error *err);

/* Anything but a tuple or record, with any `dtype` error left as the array's refusal. */
td_code td_unpack_nested(const td_unpacker *unpacker, const msgpack_object *object,
                         const td_spec *hint, td_array *array, td_error *err);

#endif
