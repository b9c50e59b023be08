/* Shapes and specs from MessagePack. */
#include <inttypes.h>

#include "protocol/forms.h"
#include "tensor/members.h"

static td_code read_dim(const msgpack_object *object, int64_t *dim, td_error *err)
{
    if (td_unpack_int(object, dim, err)) {
        return td_error_prefix(err, "shape");
    }
    return *dim >= TD_RAGGED ? TD_OK
                             : td_fail(err, TD_ERR_INVALID,
                                       "a dimension must be at least -1, got %" PRId64, *dim);
}

td_code td_unpack_shape(const msgpack_object *object, td_arena *arena, td_shape *shape,
                        td_error *err)
{
    if (object->type == MSGPACK_OBJECT_NIL) {
        *shape = (td_shape){.rank = TD_UNKNOWN_RANK};
        return TD_OK;
    }
    if (object->type != MSGPACK_OBJECT_ARRAY) {
        return td_fail_expected(err, "an array as the shape", object);
    }
    size_t rank = object->via.array.size;
    if (rank > TD_RANK_CEILING) {
        return td_fail_limit(err, "max_rank", TD_RANK_CEILING, rank, "rank %zu is past max_rank",
                             rank);
    }
    int64_t *dims = TD_ARENA_NEW(arena, int64_t, rank);
    td_str *names = NULL;
    if (!dims) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < rank; i++) {
        const msgpack_object *dim = &object->via.array.ptr[i];
        td_str name;
        dims[i] = TD_RAGGED;
        if (td_object_text(dim, &name)) {
            names = names ? names : td_arena_zeroed(arena, rank, sizeof *names);
            if (!names) {
                return td_fail_memory(err);
            }
            names[i] = name;
        } else if (dim->type != MSGPACK_OBJECT_NIL) {
            TD_TRY(read_dim(dim, &dims[i], err));
        }
    }
    *shape = (td_shape){(int)rank, dims, names};
    return TD_OK;
}

static td_code read_array_spec(const td_map_keys *keys, td_arena *arena, td_spec *spec,
                               td_error *err)
{
    *spec = TD_OPEN_SPEC;
    TD_TRY(td_map_keys_check(keys, false, err));
    if (keys->dtype && keys->dtype->type != MSGPACK_OBJECT_NIL) {
        TD_TRY(td_unpack_dtype(keys->dtype, &spec->dtype, err));
    }
    if (keys->shape) {
        TD_TRY(td_unpack_shape(keys->shape, arena, &spec->shape, err));
    }
    return td_unpack_layout(keys->layout, spec->shape.rank, arena, &spec->layout, err);
}

static td_code read_spec(const msgpack_object *object, const td_limits *limits, td_arena *arena,
                         td_spec *spec, td_error *err)
{
    if (object->type != MSGPACK_OBJECT_MAP) {
        return td_fail_expected(err, "a map as the spec", object);
    }
    td_map_keys keys;
    td_map_keys_read(object, &keys);
    if (keys.form != TD_MAP_TUPLE && keys.form != TD_MAP_RECORD) {
        return read_array_spec(&keys, arena, spec, err);
    }
    td_member_objects objects;
    TD_TRY(td_unwrap(object, keys.form, &objects, err));
    TD_TRY(td_field_count_check(objects.count, limits, err));
    td_spec *members = TD_ARENA_NEW(arena, td_spec, objects.count);
    if (!members) {
        return td_fail_memory(err);
    }
    *spec = (td_spec){.structure = objects.structure, .count = objects.count, .members = members};
    TD_TRY(td_unpack_member_names(&objects, arena, &spec->names, err));
    for (size_t i = 0; i < objects.count; i++) {
        if (read_spec(td_member_object(&objects, i), limits, arena, &members[i], err)) {
            return td_error_in_member(err, spec->names, i);
        }
    }
    return TD_OK;
}

td_code td_unpack_spec(const msgpack_object *object, const td_limits *limits, td_arena *arena,
                       td_spec *spec, td_error *err)
{
    TD_TRY(read_spec(object, limits, arena, spec, err));
    return td_spec_check(spec, limits, err);
}
