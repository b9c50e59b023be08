/* The size, dtype and elements of what a query gives. */
#ifndef TD_QUERY_RESULT_H
#define TD_QUERY_RESULT_H

#include "query/op.h"
#include "tensor/dtype.h"

/* Holds any integer element, and the sum of any number of them that fits in memory. */
typedef __int128 td_whole;

/* Sizes stick at SIZE_MAX once they overflow, until they are multiplied by 0. */
static inline size_t td_size_add(size_t a, size_t b)
{
    size_t sum = 0;
    return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

size_t td_size_product(const int64_t *dims, int count);

/* `limit` if `size` passes `max_size`. `advice` tells the user what to change. */
td_code td_result_check_size(size_t size, size_t max_size, const char *advice, td_error *err);

/* `dtype` unless `op` works on such elements. */
td_code td_result_check_dtype(td_op op, td_dtype dtype, td_error *err);

td_dtype td_result_dtype(td_op op, td_dtype dtype);

/* Stores values[i] / divisor as a real `dtype`. Only float32 and float64 round, or take a divisor
 * other than 1: the others must hold each value exactly. */
void td_result_store_reals(const double *values, double divisor, size_t count, td_dtype dtype,
                           void *target);

/* Stores integers or booleans. False if one does not fit, which only a 64-bit dtype is tested for.
 */
bool td_result_store_wholes(const td_whole *values, size_t count, td_dtype dtype, void *target);

static inline bool td_whole_fits(td_whole value, td_dtype dtype)
{
    return dtype == TD_UINT64 ? value == (uint64_t)value : value == (int64_t)value;
}

/* Element `index` of int64 or uint64 data, which need not be aligned. */
static inline td_whole td_whole_load(td_dtype dtype, const void *data, size_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + index * sizeof(bits), sizeof(bits));
    return dtype == TD_UINT64 ? (td_whole)bits : (td_whole)(int64_t)bits;
}

#endif
