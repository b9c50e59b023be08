#include "daemon/calls/attrs.h"

#include "daemon/calls/parameters.h"

#define MOST_HEAD_SIZE ((size_t)5) /* of a MessagePack string */

/* One bad string would stop stock clients from decoding `list`, whoever wrote it. */
static bool strings_are_utf8(const msgpack_object *object)
{
    bool valid = true;
    if (object->type == MSGPACK_OBJECT_STR) {
        valid = td_utf8_valid((td_str){object->via.str.ptr, object->via.str.size});
    } else if (object->type == MSGPACK_OBJECT_ARRAY) {
        for (uint32_t i = 0; valid && i < object->via.array.size; i++) {
            valid = strings_are_utf8(&object->via.array.ptr[i]);
        }
    } else if (object->type == MSGPACK_OBJECT_MAP) {
        for (uint32_t i = 0; valid && i < object->via.map.size; i++) {
            const msgpack_object_kv *pair = &object->via.map.ptr[i];
            valid = strings_are_utf8(&pair->key) && strings_are_utf8(&pair->val);
        }
    }
    return valid;
}

static td_code read_attr(const msgpack_object_kv *pair, const td_limits *limits, td_arena *arena,
                         td_bytes *encoded, td_attr *attr, td_error *err)
{
    *attr = (td_attr){.kind = TD_ATTR_REMOVE};
    if (td_unpack_text(&pair->key, &attr->key, err) != TD_OK) {
        return td_error_prefix(err, "an attr's key");
    }
    if (!td_utf8_valid(attr->key) || !strings_are_utf8(&pair->val)) {
        return td_fail(err, TD_ERR_INVALID,
                       "the attr \"%.*s\" has a key or string that is not UTF-8",
                       TD_STR_ARG(attr->key));
    }
    if (pair->val.type == MSGPACK_OBJECT_NIL) {
        return TD_OK;
    }
    td_packer packer;
    encoded->size = 0;
    td_packer_start(&packer, encoded, limits->max_attrs);
    td_pack_object(&packer, &pair->val);
    if (packer.too_large) {
        return td_fail_limit(err, "max_attrs", limits->max_attrs, TD_NOT_KNOWN,
                             "the attr \"%.*s\" is larger than max_attrs, %zu bytes",
                             TD_STR_ARG(attr->key), limits->max_attrs);
    }
    TD_TRY(td_packer_finish(&packer, err));
    attr->kind = TD_ATTR_ENCODED;
    attr->value = (td_str){td_arena_copy(arena, encoded->data, encoded->size), encoded->size};
    return attr->value.data ? TD_OK : td_fail_memory(err);
}

td_code td_attrs_read(const msgpack_object *object, const td_limits *limits, td_arena *arena,
                      td_attrs *attrs, td_error *err)
{
    *attrs = (td_attrs){0};
    if (!object) {
        return TD_OK;
    }
    if (object->type != MSGPACK_OBJECT_MAP) {
        return td_fail(err, TD_ERR_INVALID, "expected a map of attrs, got %s",
                       td_object_kind(object));
    }
    td_attr *items = TD_ARENA_NEW(arena, td_attr, object->via.map.size);
    td_bytes encoded = {.budget = arena->budget};
    td_code code = items ? TD_OK : td_fail_memory(err);
    for (uint32_t i = 0; code == TD_OK && i < object->via.map.size; i++) {
        code = read_attr(&object->via.map.ptr[i], limits, arena, &encoded, &items[i], err);
    }
    td_bytes_free(&encoded);
    *attrs = (td_attrs){items, object->via.map.size};
    return code;
}

td_code td_call_attrs(td_call *call, const msgpack_object *object, td_attrs *attrs, td_error *err)
{
    td_code code = td_attrs_read(object, call->limits, call->arena, attrs, err);
    return code == TD_OK ? TD_OK : td_call_blame(call, err);
}

td_code td_call_reserve_answer(td_call *call, td_attrs held, td_error *err)
{
    size_t size = 2 * (call->bytes.size + TD_MESSAGE_MAX);
    for (size_t i = 0; i < held.count; i++) {
        size += held.items[i].key.size + held.items[i].value.size + 2 * MOST_HEAD_SIZE;
    }
    return call->notification || td_bytes_reserve(&call->connection->outbox.bytes, size)
               ? TD_OK
               : td_fail_memory(err);
}

void td_pack_attrs(td_packer *packer, td_attrs attrs)
{
    td_pack_map(packer, attrs.count);
    for (const td_attr *attr = attrs.items; attrs.count--; attr++) {
        td_pack_str(packer, attr->key);
        if (attr->kind == TD_ATTR_TEXT) {
            td_pack_str(packer, attr->value);
        } else {
            td_pack_raw(packer, attr->value.data, attr->value.size);
        }
    }
}
