/* A large column: segments mapped side by side, followed by address space kept for more. Bytes that
 * a pin or a client can see are never written again. When the address space runs out, the same
 * pages are mapped again in a larger stretch. */
#ifndef TD_STORE_CHAIN_H
#define TD_STORE_CHAIN_H

#include "store/column.h"

/* The budget is charged from the first page that is not freed to the end of the column's room. */
typedef struct td_chain {
    td_segment *first, *last;
    char *mapped_end, *reserved_end;
    size_t credit; /* charged too: what eviction freed, kept for the rows that will follow */
    size_t usual;  /* the size of a new segment */
} td_chain;

typedef enum td_chain_outcome {
    TD_CHAIN_GROWN,
    TD_CHAIN_NO_MEMORY,
    TD_CHAIN_CANNOT_MAP,
} td_chain_outcome;

/* As td_column_grow, for a column that has a chain, or else is empty and is freed on failure. */
td_chain_outcome td_chain_grow(td_block_pool *pool, td_column *column, size_t added,
                               double fullness);

/* Gives an empty column room whose whole pages hold these bytes already, if they are the start and
 * nearly all of the file that the pool is offered. Otherwise it does nothing. The column must then
 * take these very bytes, or be freed. */
void td_chain_adopt(td_block_pool *pool, td_column *column, const char *data, size_t size);

void td_chain_write(td_block_pool *pool, const td_column *column, char *target, const char *data,
                    size_t size);

/* Both let go of the segments before the column's data, which the first may use again. The second
 * also gives back spare room, and what it can of the first segment. */
void td_chain_evict(td_block_pool *pool, td_column *column, size_t size);
void td_chain_drain(td_block_pool *pool, td_column *column);

/* As td_column_make_private and td_column_truncate. The second is called with the bytes that went
 * counted as room. */
td_chain_outcome td_chain_make_private(td_block_pool *pool, td_column *column, size_t offset);
void td_chain_truncate(td_block_pool *pool, td_column *column);

/* The bytes before the column's data that are still paid for. */
static inline size_t td_chain_waste(const td_column *column)
{
    const td_segment *first = column->chain->first;
    return (size_t)(column->data - first->address) - first->pages->freed;
}

void td_chain_free(td_block_pool *pool, td_column *column);

#endif
