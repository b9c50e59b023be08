/* A column: contiguous bytes that grow at the end and are dropped from the start. A small one is a
 * heap block, and a large one a chain of segments (store/chain.h) or part of a bundle (bundle.h).
 * Reserving or dropping may move the bytes, but never from under a pin. */
#ifndef TD_STORE_COLUMN_H
#define TD_STORE_COLUMN_H

#include <string.h>

#include "base/macros.h"
#include "store/block.h"

/* From this size on, a write is worth a system call. */
#define TD_LARGE_WRITE (64 * TD_KIB)

/* {0} is empty. */
typedef struct td_column {
    char *data;
    size_t size;
    size_t room; /* after the data, and paid for */
    td_block *block;
    struct td_chain *chain;
} td_column;

/* `fullness` is the part of max_rows that its buffer is about to hold, before any row gives way,
 * or 0 if it has no cap. */
bool td_column_grow(td_block_pool *pool, td_column *column, size_t added, double fullness);

/* Takes `size` bytes of the room, for the caller to fill. */
static inline char *td_column_extend(td_column *column, size_t size)
{
    char *end = column->data + column->size;
    column->size += size;
    column->room -= size;
    return end;
}

void td_column_write_large(td_block_pool *pool, td_column *column, const char *data, size_t size);

/* There is room. */
static inline void td_column_write(td_block_pool *pool, td_column *column, const char *data,
                                   size_t size)
{
    if (TD_UNLIKELY(size >= TD_LARGE_WRITE)) {
        td_column_write_large(pool, column, data, size);
    } else if (size > 0) {
        memcpy(td_column_extend(column, size), data, size);
    }
}

/* Both drop the first `size` bytes. Eviction expects as many to come again, and holds the column
 * to 1.25 times its size plus 2 MiB. A drain gives back all that is cheap to give. */
void td_column_evict(td_block_pool *pool, td_column *column, size_t size);
void td_column_drain(td_block_pool *pool, td_column *column, size_t size);

/* Makes it safe to write over the bytes from `offset` on: whatever a pin or a client can see of
 * them is replaced by a copy. False when memory has run out. */
bool td_column_make_private(td_block_pool *pool, td_column *column, size_t offset);

/* Keeps the first `size` bytes. The rest have been made private, unless none is kept. */
void td_column_truncate(td_block_pool *pool, td_column *column, size_t size);

/* The memory that it holds. */
size_t td_column_held(const td_column *column);

/* Adds a reference to each block that has some of these bytes of the column, and returns how many
 * there are. With `blocks` NULL it only counts. */
size_t td_column_pin(const td_column *column, const char *data, size_t size, td_block **blocks);

/* Leaves it empty. */
void td_column_free(td_block_pool *pool, td_column *column);

#endif
