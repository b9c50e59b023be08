#ifndef TD_QUERY_SERIES_H
#define TD_QUERY_SERIES_H

#include "query/metric_reader.h"

typedef struct td_series_bound {
    bool given;
    int64_t step;
    double time;
} td_series_bound;

typedef struct td_series_options {
    int64_t points; /* at least 1 */
    td_series_bound start, stop;
    int32_t worker;
    bool by_time, has_worker, with_ends;
} td_series_options;

/* Values are `invalid` unless they are scalar numbers, which a metric holds as float64, or arrays
 * of one number. */
td_code td_series_check(const td_spec *metric_spec, const td_series_options *options,
                        size_t max_size, td_error *err);

/* Groups the rows of a metric that has passed the check into the record {x, mean, min, max, count,
 * nonfinite}, and maybe `end`. Where rows are in order of x, it reads about one leaf for each
 * point. */
td_code td_series_compute(td_metric_reader *reader, const td_series_options *options,
                          size_t max_size, td_arena *arena, td_value *result, td_error *err);

#endif
