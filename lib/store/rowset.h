/* The columns (tensor/parts.h) that hold rows of one settled spec in memory. */
#ifndef TD_STORE_ROWSET_H
#define TD_STORE_ROWSET_H

#include "store/column.h"
#include "tensor/parts.h"

/* A column of bounds is empty, or has one more number than it has runs. */
typedef struct td_rowset {
    td_column_forms forms;
    size_t live;           /* bytes, in all */
    td_block *next_bundle; /* reserved for a row that will replace these; see store/bundle.h */
    td_column columns[];
} td_rowset;

/* NULL when memory has run out. */
td_rowset *td_rowset_create(td_block_pool *pool, const td_spec *spec);

/* NULL is harmless. */
void td_rowset_free(td_block_pool *pool, td_rowset *set);

/* Moves every row to an empty set whose spec differs only in having fixed or named dimensions, and
 * frees the first. */
void td_rowset_transfer(td_block_pool *pool, td_rowset *from, td_rowset *to);

/* All that each column holds. The data is never NULL. */
void td_rowset_parts(const td_rowset *set, td_part *parts);

/* The bytes of the oldest rows. */
size_t td_rowset_prefix_size(const td_rowset *set, int64_t rows);

/* `fullness` is as td_column_grow takes it. td_rowset_drain of no rows gives the room back. */
bool td_rowset_reserve(td_block_pool *pool, td_rowset *set, const td_part *parts, double fullness);
void td_rowset_write(td_block_pool *pool, td_rowset *set, const td_part *parts);

/* As td_column_evict and td_column_drain, of the oldest rows. */
void td_rowset_evict(td_block_pool *pool, td_rowset *set, int64_t rows);
void td_rowset_drain(td_block_pool *pool, td_rowset *set, int64_t rows);

/* Makes it safe to change the rows from `row` on in place, counting from the first that is held:
 * whatever a pin or a client's mapping can see of them is first replaced by a private copy. The
 * contents do not change, so nothing needs undoing, but they may move, and reserved room is lost.
 * It costs at most what lies from that row on, and a bounded part of one block. False when memory
 * has run out. */
bool td_rowset_make_private(td_block_pool *pool, td_rowset *set, int64_t row);

/* Follows td_rowset_make_private of the first range's start or earlier, with no pin taken between.
 * Removes rising, disjoint ranges, each shifted by `shift` and clipped to the `size` rows held,
 * closes the gaps in place, and gives back the memory freed. */
void td_rowset_remove(td_block_pool *pool, td_rowset *set, int64_t size, const td_row_range *ranges,
                      size_t count, int64_t shift);

size_t td_rowset_held(const td_rowset *set);

/* The `size` rows held, in canonical form. They borrow the columns, and the spec's names. */
bool td_rowset_value(const td_rowset *set, const td_spec *spec, int64_t size, td_arena *arena,
                     td_value *rows);

#endif
