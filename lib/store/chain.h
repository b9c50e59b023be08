/* A large column: segments mapped side by side, followed by address space kept for more. Bytes are
 * written once, and segments are dropped whole, because clients may have mapped them. When the
 * address space runs out, the same pages are mapped again in a larger stretch. */
#ifndef TD_STORE_CHAIN_H
#define TD_STORE_CHAIN_H

#include "store/column.h"

/* The budget is charged from the first segment's start to the end of the column's room. */
typedef struct td_chain {
    td_segment *first, *last;
    char *mapped_end, *reserved_end;
    size_t credit; /* charged too: what eviction freed, kept for the rows that will follow */
} td_chain;

typedef enum td_chain_outcome {
    TD_CHAIN_GROWN,
    TD_CHAIN_NO_MEMORY,
    TD_CHAIN_CANNOT_MAP,
} td_chain_outcome;

/* As td_column_grow, for a column that has a chain, or else is empty and is freed on failure. */
td_chain_outcome td_chain_grow(td_block_pool *pool, td_column *column, size_t added,
                               double fullness);

void td_chain_write(td_block_pool *pool, td_chain *chain, char *target, const char *data,
                    size_t size);

/* Lets go of the segments before the column's data. Without `keep_credit`, also of spare room. */
void td_chain_drop(td_block_pool *pool, td_column *column, bool keep_credit);

void td_chain_free(td_block_pool *pool, td_column *column);

#endif
