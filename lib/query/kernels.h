/* The inner loops of reductions and folds. They read float32 or float64, aligned or not, and
 * compute in float64. Other dtypes are widened a block at a time first.
 *
 * The loops are written once, in kernel_loops.h, over vectors of four lanes. kernels_avx2.c and
 * kernels_portable.c each supply the vectors, so both sets round alike. */
#ifndef TD_QUERY_KERNELS_H
#define TD_QUERY_KERNELS_H

#include <math.h>

#include "base/cpu.h"
#include "tensor/dtype.h"

/* Kernels work on whole vectors, so every array of doubles that they are given needs room for this
 * many more. The elements are never read past their end. */
#define TD_LANES 4

/* What to find among the elements. Only the first three let NaN spread: the rest skip it. */
typedef enum td_scan {
    TD_SCAN_SUM,
    TD_SCAN_MIN,
    TD_SCAN_MAX,
    TD_SCAN_SUM_OF_NUMBERS,
    TD_SCAN_MIN_OF_NUMBERS,
    TD_SCAN_MAX_OF_NUMBERS,
    TD_SCAN_COUNT,
    TD_SCAN_DEVIATIONS, /* the sum of x - centre */
    TD_SCAN_SQUARES,    /* and of its square */
} td_scan;

/* The scan that joins the results of `scan`. */
static inline td_scan td_scan_joiner(td_scan scan)
{
    if (scan == TD_SCAN_MIN || scan == TD_SCAN_MIN_OF_NUMBERS) {
        return TD_SCAN_MIN;
    }
    return scan == TD_SCAN_MAX || scan == TD_SCAN_MAX_OF_NUMBERS ? TD_SCAN_MAX : TD_SCAN_SUM;
}

/* What `scan` gives for no elements. */
static inline double td_scan_identity(td_scan scan)
{
    td_scan joiner = td_scan_joiner(scan);
    return joiner == TD_SCAN_SUM ? 0 : joiner == TD_SCAN_MIN ? INFINITY : -INFINITY;
}

static inline bool td_scan_is_centred(td_scan scan)
{
    return scan == TD_SCAN_DEVIATIONS || scan == TD_SCAN_SQUARES;
}

/* Consecutive groups of rows. Each column of each group is a *cell*, and gives one result. */
typedef struct td_cell_block {
    td_dtype dtype;
    const char *data;
    size_t groups;
    size_t rows;           /* in each group, unless there are splits */
    const int64_t *splits; /* NULL, or groups + 1 bounds, measured from the first */
    size_t width, stride;  /* of a row, in elements */
} td_cell_block;

static inline size_t td_cell_block_first_row(const td_cell_block *block, size_t group)
{
    return block->splits ? (size_t)(block->splits[group] - block->splits[0]) : group * block->rows;
}

static inline size_t td_cell_block_row_count(const td_cell_block *block, size_t group)
{
    return block->splits ? (size_t)(block->splits[group + 1] - block->splits[group]) : block->rows;
}

/* How a contribution x changes each element of a fold. */
typedef enum td_update_kind {
    TD_UPDATE_SET, /* value = x * weight */
    TD_UPDATE_ADD, /* value = value * keep + x * weight */
    TD_UPDATE_MIN,
    TD_UPDATE_MAX,
    /* With d = x - value - offset: offset += d * share; squares = squares * keep + d * d * weight
     */
    TD_UPDATE_MOMENTS,
} td_update_kind;

typedef struct td_update {
    td_update_kind kind;
    double keep, weight, share;
    double *value, *offset, *squares;
} td_update;

/* One contribution to a sum that is made in one pass. */
typedef struct td_addend {
    const char *data;
    double keep, weight;
} td_addend;

typedef struct td_key_range {
    int64_t least, greatest;
} td_key_range;

typedef struct td_kernels {
    /* Sets a result for each group of a block whose stride is 1. */
    void (*scan_runs)(td_scan scan, const td_cell_block *block, const double *centres,
                      double *results);

    /* Joins each column of a block of one group to the result that is there. */
    void (*scan_columns)(td_scan scan, const td_cell_block *block, const double *centres,
                         double *results);

    void (*update)(const td_update *update, td_dtype dtype, const char *data, size_t count);

    /* Every NaN comes out as the same one, since which operand's bits survive varies. */
    void (*store)(const double *values, double divisor, size_t count, td_dtype dtype, char *target);

    /* Gives the bits of TD_UPDATE_SET, then TD_UPDATE_ADD for each later addend, then `store`.
     * `count` is a multiple of four vectors. */
    void (*add_up)(const td_addend *addends, size_t addend_count, double divisor, size_t count,
                   td_dtype dtype, char *target);

    /* Of no keys, `least` is above `greatest`. */
    td_key_range (*find_key_range)(const int64_t *keys, size_t count);
} td_kernels;

extern const td_kernels td_kernels_portable, td_kernels_avx2;

static inline const td_kernels *td_kernels_chosen(void)
{
#ifdef TD_HAS_AVX2_KERNELS
    if (td_cpu_avx2) {
        return &td_kernels_avx2;
    }
#endif
    return &td_kernels_portable;
}

static inline bool td_kernels_take(td_dtype dtype)
{
    return dtype == TD_FLOAT32 || dtype == TD_FLOAT64;
}

#endif
