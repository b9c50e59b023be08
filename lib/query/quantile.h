/* Linear quantiles, found by selection. */
#ifndef TD_QUERY_QUANTILE_H
#define TD_QUERY_QUANTILE_H

#include "base/arena.h"
#include "base/error.h"
#include "query/kernels.h"

typedef struct td_quantiles {
    const double *asked;
    const double *rising; /* the same, sorted */
    size_t count;
    const td_arena *arena; /* which says if the work is still wanted */
} td_quantiles;

/* One that is not from 0 to 1 is `invalid`. */
td_code td_quantiles_check(const double *q, size_t count, td_error *err);

/* Checks `q`, and borrows it. */
td_code td_quantiles_prepare(const double *q, size_t count, td_arena *arena,
                             td_quantiles *quantiles, td_error *err);

/* Stores the quantiles of a block of one cell, `spacing` bytes apart, in td_result_dtype.
 * `scratch` has room for its rows. */
void td_quantiles_store(const td_quantiles *quantiles, const td_cell_block *cell, bool skip_nan,
                        double *scratch, char *target, size_t spacing);

#endif
