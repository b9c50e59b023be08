/* The head of a MessagePack value: its first byte, and the length that may follow it. */
#ifndef TD_PROTOCOL_HEAD_H
#define TD_PROTOCOL_HEAD_H

#include <msgpack.h>
#include <stdint.h>
#include <string.h>

typedef struct td_head {
    msgpack_object_type type; /* of an integer: NEGATIVE if the format is signed */
    size_t size;              /* of the head itself */
    uint64_t body;            /* the bytes after it */
    uint64_t children;        /* the elements, keys and values after it */
} td_head;

/* The one byte that no value starts with. */
#define TD_HEAD_UNUSED 0xc1

/* The formats whose first bytes are 0xc0 to 0xdf. */
typedef struct td_head_format {
    uint8_t type, length_size, fixed_body;
} td_head_format;
extern const td_head_format td_head_formats[32];

/* `size` is 0, 1, 2, 4 or 8. */
static inline uint64_t td_read_big_endian(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    switch (size) {
    case 0:
        return 0;
    case 1:
        return at[0];
    case 2:
        return (uint64_t)at[0] << 8 | at[1];
    case 4:
        memcpy(&value, at, 4);
        return __builtin_bswap32((uint32_t)value);
    default:
        memcpy(&value, at, 8);
        return __builtin_bswap64(value);
    }
}

static inline size_t td_head_size(uint8_t first)
{
    return first >> 5 == 6 ? 1 + td_head_formats[first & 31].length_size : 1;
}

/* `at` has td_head_size bytes. */
static inline td_head td_head_read(const uint8_t *at)
{
    uint64_t first = at[0];
    if (first < 0x80) {
        return (td_head){MSGPACK_OBJECT_POSITIVE_INTEGER, 1, 0, 0};
    }
    if (first < 0xa0) {
        return first < 0x90 ? (td_head){MSGPACK_OBJECT_MAP, 1, 0, 2 * (first & 15)}
                            : (td_head){MSGPACK_OBJECT_ARRAY, 1, 0, first & 15};
    }
    if (first < 0xc0) {
        return (td_head){MSGPACK_OBJECT_STR, 1, first & 31, 0};
    }
    if (first >= 0xe0) {
        return (td_head){MSGPACK_OBJECT_NEGATIVE_INTEGER, 1, 0, 0};
    }
    td_head_format format = td_head_formats[first & 31];
    uint64_t length = td_read_big_endian(at + 1, format.length_size);
    td_head head = {format.type, 1 + (size_t)format.length_size, 0, 0};
    if (first < 0xdc) {
        head.body = format.fixed_body + length;
    } else {
        head.children = first < 0xde ? length : 2 * length;
    }
    return head;
}

#endif
