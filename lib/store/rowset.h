/* The columns that hold rows of one settled spec. Each array has, in order, a column of bounds for
 * each of its splits, one for its offsets if it is text, and one of data. */
#ifndef TD_STORE_ROWSET_H
#define TD_STORE_ROWSET_H

#include "store/column.h"
#include "tensor/value.h"

/* A column of bounds is empty, or has one more number than it has runs. */
typedef struct td_rowset_column {
    td_column bytes;
    size_t scale; /* runs or bytes here, for each row or each item that the column before counts */
    bool bounds;
} td_rowset_column;

typedef struct td_rowset {
    size_t count;
    size_t live; /* bytes, in all */
    td_rowset_column columns[];
} td_rowset;

/* What some rows have for one column. Of bounds, `size` leaves out the first number. */
typedef struct td_part {
    const char *data;
    size_t size;
} td_part;

/* How many columns hold this array's splits. */
static inline size_t td_split_levels(const td_spec *array)
{
    return (size_t)td_shape_last_ragged(&array->shape) + 1;
}

/* All that it holds. The data is never NULL. */
td_part td_part_held(const td_rowset_column *column);

/* NULL when memory has run out. */
td_rowset *td_rowset_create(td_block_pool *pool, const td_spec *spec);

/* NULL is harmless. */
void td_rowset_free(td_block_pool *pool, td_rowset *set);

/* Moves every row to an empty set whose spec differs only in having fixed or named dimensions. */
void td_rowset_transfer(td_block_pool *pool, td_rowset *from, const td_spec *from_spec,
                        td_rowset *to, const td_spec *to_spec);

/* Each fills one part for each column. A slice may overwrite its `whole`. */
void td_parts_of(const td_value *canonical_rows, td_part *parts);
void td_rowset_parts(const td_rowset *set, td_part *parts);
void td_rowset_slice(const td_rowset *set, const td_part *whole, int64_t start, int64_t stop,
                     td_part *slice);

/* `fullness` is as td_column_grow takes it. td_rowset_drain of no rows gives the room back. */
bool td_rowset_reserve(td_block_pool *pool, td_rowset *set, const td_part *parts, double fullness);
void td_rowset_write(td_block_pool *pool, td_rowset *set, const td_part *parts);

/* As td_column_evict and td_column_drain, of the oldest rows. */
void td_rowset_evict(td_block_pool *pool, td_rowset *set, int64_t rows);
void td_rowset_drain(td_block_pool *pool, td_rowset *set, int64_t rows);

size_t td_rowset_held(const td_rowset *set);

/* The `size` rows held, in canonical form. They borrow the columns, and the spec's names. */
bool td_rowset_value(const td_rowset *set, const td_spec *spec, int64_t size, td_arena *arena,
                     td_value *rows);

#endif
