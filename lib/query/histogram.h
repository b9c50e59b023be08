#ifndef TD_QUERY_HISTOGRAM_H
#define TD_QUERY_HISTOGRAM_H

#include "tensor/value.h"

typedef struct td_histogram_options {
    int64_t bins; /* at least 1 */
    bool has_range;
    double low, high;
    const int64_t *repeats; /* optional: how often each element counts */
} td_histogram_options;

/* numpy.histogram of the finite elements, as the record {counts, edges}. */
td_code td_histogram_compute(const td_array *rows, const td_histogram_options *options,
                             size_t max_size, td_arena *arena, td_value *result, td_error *err);

#endif
