/* Python's slices. */
#ifndef TD_CLI_SLICE_H
#define TD_CLI_SLICE_H

#include "base/error.h"
#include "base/str.h"

/* An open end is the integer furthest in its direction. */
typedef struct slice {
    int64_t start, stop, step;
} slice;

#define ALL_ROWS ((slice){0, INT64_MAX, 1})

/* START:STOP:STEP, with any part left out, or one index. */
td_code parse_slice(const char *text, slice *parsed, td_error *err);

/* How many of `size` rows it selects, and the index of the first. */
int64_t slice_count(slice range, int64_t size, int64_t *first);

/* The slice of `count` rows from index `first` on. Both are as slice_count bounds them. */
slice slice_from(int64_t first, int64_t count, int64_t step);

#endif
