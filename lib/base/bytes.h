/* A growable run of bytes. */
#ifndef TD_BASE_BYTES_H
#define TD_BASE_BYTES_H

#include "base/memory.h"
#include "base/str.h"

/* {.budget = b} is empty. A growth that fails leaves the contents as they were. */
typedef struct td_bytes {
    td_budget *budget;
    char *data;
    size_t size, capacity;
} td_bytes;

/* For bytes that hold an array of `type`. */
#define TD_ITEMS(bytes, type) ((type *)(bytes).data)
#define TD_ITEM_COUNT(bytes, type) ((bytes).size / sizeof(type))

/* It lasts until the bytes next change. */
static inline td_str td_bytes_view(const td_bytes *bytes)
{
    return (td_str){bytes->data, bytes->size};
}

/* Sets the capacity, which is at least `size`. */
bool td_bytes_resize(td_bytes *bytes, size_t capacity);
bool td_bytes_grow(td_bytes *bytes, size_t extra);

/* Makes room for `extra` bytes after `size`. */
static inline bool td_bytes_reserve(td_bytes *bytes, size_t extra)
{
    return TD_LIKELY(extra <= bytes->capacity - bytes->size) || td_bytes_grow(bytes, extra);
}

static inline bool td_bytes_append(td_bytes *bytes, const void *data, size_t size)
{
    if (size == 0) {
        return true;
    }
    if (!td_bytes_reserve(bytes, size)) {
        return false;
    }
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    return true;
}

/* Removes the first `size` bytes. */
void td_bytes_consume(td_bytes *bytes, size_t size);

/* Leaves it empty and usable. */
void td_bytes_free(td_bytes *bytes);

#endif
