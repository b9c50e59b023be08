/* An item is a msgpack_object by a name that does not bind callers to msgpack-c. */
#include "client/client.h"
#include "client/reply.h"
#include "tensor/handle.h"

td_item_kind td_item_kind_of(const td_item *item)
{
    const msgpack_object *object = td_object_of(item);
    switch (object ? object->type : MSGPACK_OBJECT_NIL) {
    case MSGPACK_OBJECT_NIL:
        return TD_ITEM_NIL;
    case MSGPACK_OBJECT_BOOLEAN:
        return TD_ITEM_BOOL;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return object->via.u64 > INT64_MAX ? TD_ITEM_UINT : TD_ITEM_INT;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return TD_ITEM_INT;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return TD_ITEM_FLOAT;
    case MSGPACK_OBJECT_STR:
        return TD_ITEM_TEXT;
    case MSGPACK_OBJECT_BIN:
        return TD_ITEM_BYTES;
    case MSGPACK_OBJECT_ARRAY:
        return TD_ITEM_LIST;
    case MSGPACK_OBJECT_MAP:
        return TD_ITEM_MAP;
    default:
        return TD_ITEM_OTHER;
    }
}

bool td_item_bool(const td_item *item)
{
    return td_item_kind_of(item) == TD_ITEM_BOOL && td_object_of(item)->via.boolean;
}

int64_t td_item_int(const td_item *item)
{
    return td_item_kind_of(item) == TD_ITEM_INT ? td_object_of(item)->via.i64 : 0;
}

uint64_t td_item_uint(const td_item *item)
{
    const msgpack_object *object = td_object_of(item);
    return object && object->type == MSGPACK_OBJECT_POSITIVE_INTEGER ? object->via.u64 : 0;
}

double td_item_float(const td_item *item)
{
    td_item_kind kind = td_item_kind_of(item);
    if (kind == TD_ITEM_FLOAT) {
        return td_object_of(item)->via.f64;
    }
    return kind == TD_ITEM_UINT ? (double)td_item_uint(item) : (double)td_item_int(item);
}

const char *td_item_text(const td_item *item, size_t *size)
{
    td_str text = {0};
    if (item) {
        td_object_text(td_object_of(item), &text);
    }
    if (size) {
        *size = text.size;
    }
    return text.data;
}

size_t td_item_count(const td_item *item)
{
    td_item_kind kind = td_item_kind_of(item);
    if (kind == TD_ITEM_LIST) {
        return td_object_of(item)->via.array.size;
    }
    return kind == TD_ITEM_MAP ? td_object_of(item)->via.map.size : 0;
}

const td_item *td_item_at(const td_item *item, size_t index)
{
    if (index >= td_item_count(item)) {
        return NULL;
    }
    const msgpack_object *object = td_object_of(item);
    return td_item_of(object->type == MSGPACK_OBJECT_MAP ? &object->via.map.ptr[index].val
                                                         : &object->via.array.ptr[index]);
}

const td_item *td_item_key(const td_item *item, size_t index)
{
    bool found = td_item_kind_of(item) == TD_ITEM_MAP && index < td_item_count(item);
    return found ? td_item_of(&td_object_of(item)->via.map.ptr[index].key) : NULL;
}

const td_item *td_item_get(const td_item *item, const char *key)
{
    return item && key ? td_item_of(td_object_get(td_object_of(item), key)) : NULL;
}

td_code td_item_spec(const td_item *item, td_row_spec **spec, td_error *err)
{
    if (!item) {
        return td_fail(err, TD_ERR_INVALID, "the reply has no such item");
    }
    td_arena arena = {0};
    td_spec view;
    td_code code = td_unpack_spec(td_object_of(item), &td_open_limits, &arena, &view, err);
    if (code == TD_OK) {
        code = td_row_spec_from_view(&view, spec, err);
    }
    td_arena_free(&arena);
    return code;
}
