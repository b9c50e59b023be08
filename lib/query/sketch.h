/* Sketches: how many elements there were of each value, once rounded to 7 significant bits. That
 * moves an element by at most 1/128 of itself, and leaves a bounded number of values. */
#ifndef TD_QUERY_SKETCH_H
#define TD_QUERY_SKETCH_H

#include "query/histogram.h"

/* Keys rise with the values that they stand for. They are stored on disk, and never change. */
typedef struct td_bucket {
    int64_t key, count;
} td_bucket;

typedef struct td_sketch {
    double least, greatest; /* of the finite elements; with none, inf and -inf */
    td_bucket *buckets;     /* by rising key, and none empty */
    size_t count;
    int64_t total; /* of their counts */
} td_sketch;

extern const td_sketch td_empty_sketch;

/* That of every accumulator of quantiles, which describes its value: 101 percentiles. */
extern const td_spec td_sketch_spec;

/* `invalid` unless the spec is that one, or leaves it open. */
td_code td_sketch_check_spec(const td_spec *spec, td_error *err);

/* Of all the elements of a real array, of any shape, but its NaNs. */
td_code td_sketch_of(const td_value *value, td_arena *arena, td_sketch *sketch, td_error *err);

/* Whether it is all that td_sketch says. */
bool td_sketch_is_sound(const td_sketch *sketch);

/* A merge needs room in `into` for as many more buckets as `added` has new keys. */
size_t td_sketch_count_new(const td_sketch *into, const td_sketch *added);
void td_sketch_merge(td_sketch *into, const td_sketch *added);

/* About the elements of rank floor(q * (total - 1)), as float64: exactly for the least and the
 * greatest, and NaN if there are none. The result is a scalar unless `as_array`. */
td_code td_sketch_quantiles(const td_sketch *sketch, const double *q, size_t count, bool as_array,
                            td_arena *arena, td_value *result, td_error *err);
td_code td_sketch_percentiles(const td_sketch *sketch, td_arena *arena, td_value *result,
                              td_error *err);

/* Turns it into an array, and completes `options`, for td_histogram_compute. Both stand alone. */
td_code td_sketch_for_histogram(const td_sketch *sketch, td_arena *arena, td_value *values,
                                td_histogram_options *options, td_error *err);

#endif
