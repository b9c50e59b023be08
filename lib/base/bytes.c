#include "base/bytes.h"

#include <stdint.h>

#define LEAST_CAPACITY 256

bool td_bytes_resize(td_bytes *bytes, size_t capacity)
{
    char *data = td_realloc(bytes->budget, bytes->data, bytes->capacity, capacity);
    if (data) {
        bytes->data = data;
        bytes->capacity = capacity;
    }
    return data != NULL;
}

bool td_bytes_grow(td_bytes *bytes, size_t extra)
{
    if (extra > SIZE_MAX / 4 - bytes->size) {
        return false;
    }
    size_t needed = bytes->size + extra;
    size_t generous = TD_MAX(2 * bytes->capacity, LEAST_CAPACITY);
    /* Near the limit it still takes what spare room it can, or each small write would resize. */
    for (size_t spare = generous - TD_MIN(needed, generous); spare > 0; spare /= 4) {
        if (td_bytes_resize(bytes, needed + spare)) {
            return true;
        }
    }
    return td_bytes_resize(bytes, needed);
}

void td_bytes_consume(td_bytes *bytes, size_t size)
{
    bytes->size -= size;
    if (size && bytes->size) {
        memmove(bytes->data, bytes->data + size, bytes->size);
    }
}

void td_bytes_free(td_bytes *bytes)
{
    td_free(bytes->budget, bytes->data, bytes->capacity);
    *bytes = (td_bytes){.budget = bytes->budget};
}
