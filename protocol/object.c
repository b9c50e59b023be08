/* msgpack-c's reader takes its memory from malloc, through a zone whose chunks are private to the
 * library, so it can be neither budgeted nor reused. The scanner has already checked the bytes and
 * counted the objects, which leaves little to do: the same tree is built here, in one allocation.
 */
#include <assert.h>

#include "protocol/head.h"
#include "protocol/message.h"

static_assert(sizeof(msgpack_object_kv) == 2 * sizeof(msgpack_object), "a pair is two objects");

static inline void read_integer(const uint8_t *at, td_head head, msgpack_object *object)
{
    size_t size = head.body ? head.body : 1;
    uint64_t bits = td_read_big_endian(head.body ? at + 1 : at, size);
    if (head.type == MSGPACK_OBJECT_NEGATIVE_INTEGER && bits >> (8 * size - 1)) {
        bits |= UINT64_MAX << (8 * size - 1);
    } else {
        object->type = MSGPACK_OBJECT_POSITIVE_INTEGER;
    }
    object->via.u64 = bits;
}

static inline double read_float(const uint8_t *body, size_t size)
{
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } number = {td_read_big_endian(body, size)};
    return size == sizeof(float) ? number.narrow : number.wide;
}

/* Reads `count` values, and returns where they end. Their children take from `spare`. */
static const uint8_t *read_objects(const uint8_t *at, msgpack_object *objects, size_t count,
                                   msgpack_object **spare)
{
    for (msgpack_object *object = objects; object < objects + count; object++) {
        td_head head = td_head_read(at);
        const uint8_t *body = at + head.size, *end = body + head.body;
        object->type = head.type;
        switch (head.type) {
        case MSGPACK_OBJECT_POSITIVE_INTEGER:
        case MSGPACK_OBJECT_NEGATIVE_INTEGER:
            read_integer(at, head, object);
            break;
        case MSGPACK_OBJECT_STR:
        case MSGPACK_OBJECT_BIN:
            object->via.str = (msgpack_object_str){(uint32_t)head.body, (const char *)body};
            break;
        case MSGPACK_OBJECT_ARRAY:
        case MSGPACK_OBJECT_MAP: {
            msgpack_object *children = *spare;
            size_t size = head.type == MSGPACK_OBJECT_MAP ? head.children / 2 : head.children;
            object->via.array = (msgpack_object_array){(uint32_t)size, children};
            *spare += head.children;
            end = read_objects(body, children, head.children, spare);
            break;
        }
        case MSGPACK_OBJECT_FLOAT32:
        case MSGPACK_OBJECT_FLOAT64:
            object->via.f64 = read_float(body, head.body);
            break;
        case MSGPACK_OBJECT_EXT:
            object->via.ext = (msgpack_object_ext){(int8_t)body[0], (uint32_t)(head.body - 1),
                                                   (const char *)body + 1};
            break;
        default:
            object->via.boolean = at[0] & 1;
        }
        at = end;
    }
    return at;
}

td_code td_object_parse(const char *data, const td_scanner *scanner, td_arena *arena,
                        msgpack_object *object, td_error *err)
{
    msgpack_object *spare = TD_ARENA_NEW(arena, msgpack_object, scanner->objects);
    if (!spare) {
        return td_fail_memory(err);
    }
    read_objects((const uint8_t *)data, object, 1, &spare);
    return TD_OK;
}

td_code td_object_read(const char *data, size_t size, td_arena *arena, msgpack_object *object,
                       td_error *err)
{
    td_scanner scanner;
    size_t used = 0;
    td_scanner_start(&scanner, SIZE_MAX / 2);
    TD_TRY(td_scanner_feed(&scanner, data, size, &used, err));
    if (!scanner.complete || used != size) {
        return td_fail(err, TD_ERR_PROTOCOL, "expected one MessagePack value in %zu bytes, but %s",
                       size, scanner.complete ? "more follows it" : "it is cut short");
    }
    return td_object_parse(data, &scanner, arena, object, err);
}
