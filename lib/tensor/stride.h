/* Python's rule for slices, which the daemon and the clients share. */
#ifndef TD_TENSOR_STRIDE_H
#define TD_TENSOR_STRIDE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* A Python slice. */
typedef struct td_slice {
    bool has_start, has_stop;
    int64_t start, stop;
    int64_t step; /* not 0 */
} td_slice;

/* The rows first, first + step, and so on. */
typedef struct td_stride {
    int64_t first, step, count;
} td_stride;

td_stride td_slice_resolve(td_slice slice, int64_t size);

/* `range`, with the data "missed" and "first", if a reader at `position` is behind the oldest row.
 */
td_code td_check_no_gap(int64_t position, int64_t first, td_error *err);

#endif
