/* Layouts: the order of dimensions in memory, from minor to major. NULL is row-major. */
#ifndef TD_TENSOR_LAYOUT_H
#define TD_TENSOR_LAYOUT_H

#include "tensor/dtype.h"
#include "tensor/shape.h"

/* The dimension that is `place` steps from the most minor. */
static inline int td_layout_axis(const uint8_t *layout, int rank, int place)
{
    return layout ? layout[place] : rank - 1 - place;
}

bool td_layout_equal(const uint8_t *a, const uint8_t *b, int rank);

/* A layout names each dimension once, and only a fully defined numeric shape may have another than
 * row-major. Anything else is `invalid`. */
td_code td_layout_check(const uint8_t *layout, const td_shape *shape, td_dtype dtype,
                        td_error *err);

/* For each dimension, how many elements apart its neighbours lie. */
void td_layout_strides(const uint8_t *layout, int rank, const int64_t *dims, int64_t *strides);

/* The layout of rows, whose row axis is most major, from that of one row of this rank. */
td_code td_layout_of_rows(const uint8_t *row_layout, int row_rank, td_arena *arena,
                          const uint8_t **layout, td_error *err);

#endif
