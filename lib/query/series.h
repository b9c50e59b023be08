#ifndef TD_QUERY_SERIES_H
#define TD_QUERY_SERIES_H

#include "tensor/value.h"

/* The members of a metric's row, in order. */
enum {
    TD_METRIC_STEP,
    TD_METRIC_TIME,
    TD_METRIC_WORKER,
    TD_METRIC_VALUE,
    TD_METRIC_MEMBER_COUNT,
};

typedef struct td_series_bound {
    bool given;
    int64_t step;
    double time;
} td_series_bound;

typedef struct td_series_options {
    int64_t points; /* at least 1 */
    bool by_time;
    td_series_bound start, stop;
    bool has_worker;
    int32_t worker;
} td_series_options;

/* Groups a metric's rows into the record {x, mean, min, max, count, nonfinite}. Values that are
 * not scalar numbers are `invalid`. */
td_code td_series_compute(const td_value *rows, const td_series_options *options, size_t max_size,
                          td_arena *arena, td_value *result, td_error *err);

#endif
