/* MessagePack to core types. Results borrow from the message and live in the arena. */
#ifndef TD_PROTOCOL_UNPACK_H
#define TD_PROTOCOL_UNPACK_H

#include <msgpack.h>

#include "tensor/conform.h"

/* "an integer", "a map" and so on, for messages. */
const char *td_object_kind(const msgpack_object *object);

#define td_fail_expected(err, wanted, object)                                                      \
    td_fail(err, TD_ERR_INVALID, "expected %s, got %s", wanted, td_object_kind(object))

/* Whether it is a str or bin. */
static inline bool td_object_text(const msgpack_object *object, td_str *text)
{
    if (object->type != MSGPACK_OBJECT_STR && object->type != MSGPACK_OBJECT_BIN) {
        return false;
    }
    *text = (td_str){object->via.str.ptr, object->via.str.size};
    return true;
}

/* The value under a text key. NULL if there is none, or if `map` is not a map. */
const msgpack_object *td_object_get(const msgpack_object *map, const char *key);

/* These fail with `invalid`. A float is no integer, but an integer is a number. */
td_code td_unpack_bool(const msgpack_object *object, bool *value, td_error *err);
td_code td_unpack_int(const msgpack_object *object, int64_t *value, td_error *err);
td_code td_unpack_double(const msgpack_object *object, double *value, td_error *err);
td_code td_unpack_text(const msgpack_object *object, td_str *text, td_error *err);

/* A vector, bare or as a tensor, copied so that it is aligned and may be changed. If `was_array`
 * is not NULL, a lone number is taken too. */
td_code td_unpack_ints(const msgpack_object *object, td_arena *arena, int64_t **values,
                       size_t *count, bool *was_array, td_error *err);
td_code td_unpack_doubles(const msgpack_object *object, td_arena *arena, double **values,
                          size_t *count, bool *was_array, td_error *err);

/* nil is an unknown rank. */
td_code td_unpack_shape(const msgpack_object *object, td_arena *arena, td_shape *shape,
                        td_error *err);

/* The result has passed td_spec_check. */
td_code td_unpack_spec(const msgpack_object *object, const td_limits *limits, td_arena *arena,
                       td_spec *spec, td_error *err);

/* A name, an index, or an array of them. */
td_code td_unpack_member_keys(const msgpack_object *object, td_arena *arena, td_member_keys *keys,
                              td_error *err);

typedef struct td_unpacker {
    td_arena *arena;
    const td_limits *limits; /* optional: refuses too wide a new record before reading it */
    /* Optional. Finds the bytes of a numeric tensor whose `data` is an ext, as mapped reads and
     * scratch memory send it. Without it an ext is a `dtype` error. */
    td_code (*find_data)(void *context, const msgpack_object_ext *ext, td_str *data, td_error *err);
    void *context;
} td_unpacker;

/* Whether it is a map that is no tensor, msgpack-numpy array or wrapper. */
bool td_object_is_bare_record(const msgpack_object *object);

/* Reads any form of value. `hint` is the spec that the value is meant for, or NULL, and says what a
 * bare array, bin or number stands for. The value is well formed, but only td_conform, with the
 * same spec and form, holds it to the spec. It also gives the `dtype` errors, so that `shape` comes
 * first. For a reply, pass NULL and TD_ONE_ROW, which leaves no error for later. */
td_code td_unpack_value(const td_unpacker *unpacker, const msgpack_object *object,
                        const td_spec *hint, td_form form, td_value *value, td_error *err);

#endif
