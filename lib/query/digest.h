/* What is kept of some consecutive rows of a metric, so that a query need not read them. */
#ifndef TD_QUERY_DIGEST_H
#define TD_QUERY_DIGEST_H

#include <math.h>

#include "base/str.h"

#define TD_LEAF_ROWS 1024

/* Columns, each aligned. */
typedef struct td_metric_rows {
    const int64_t *steps;
    const double *times;
    const int32_t *workers;
    const double *values; /* NULL unless the values are float64 scalars */
    size_t count;
} td_metric_rows;

/* Stored on disk as it is. One with no rows is empty, whatever else it holds. */
typedef struct td_digest {
    int64_t rows;
    int64_t least_step, greatest_step;
    int64_t least_time, greatest_time; /* as keys, in which NaN lies past an infinity */
    int32_t least_worker, greatest_worker;
    int64_t finite;       /* the rest are of these values alone */
    double sum, vast_sum; /* see TD_VAST */
    double min, max;      /* min > max if nothing is finite */
} td_digest;

_Static_assert(sizeof(td_digest) == 88, "a digest has no padding");

/* Values past this could overflow a sum, so they are summed apart, at a smaller scale. */
#define TD_VAST 0x1p900
#define TD_VAST_SCALE 0x1p-100

/* An empty digest that may be added to member by member. */
#define TD_BLANK_DIGEST                                                                            \
    ((td_digest){.least_step = INT64_MAX,                                                          \
                 .greatest_step = INT64_MIN,                                                       \
                 .least_time = INT64_MAX,                                                          \
                 .greatest_time = INT64_MIN,                                                       \
                 .least_worker = INT32_MAX,                                                        \
                 .greatest_worker = INT32_MIN,                                                     \
                 .min = INFINITY,                                                                  \
                 .max = -INFINITY})

td_digest td_digest_of(td_metric_rows rows);
void td_digest_merge(td_digest *into, const td_digest *later);

/* Of the finite values, or NaN if there are none. */
double td_digest_mean(const td_digest *digest);

/* These two change only `finite` and the members after it. */
void td_digest_add_values(td_digest *into, const double *values, size_t count);

static inline void td_digest_add_value(td_digest *into, double x)
{
    if (TD_LIKELY(fabs(x) < TD_VAST)) {
        into->sum += x;
    } else if (isfinite(x)) {
        into->vast_sum += x * TD_VAST_SCALE;
    } else {
        return;
    }
    into->finite++;
    into->min = TD_MIN(into->min, x);
    into->max = TD_MAX(into->max, x);
}

/* A time's key is an int64 in the same order. A float's bits are a sign and a magnitude, so a time
 * that is not negative is its own key. Both zeros get the key 0. This is its own inverse. */
static inline int64_t td_key_of_bits(int64_t bits)
{
    return bits < 0 ? INT64_MIN - bits : bits;
}

static inline int64_t td_key_of_time(double time)
{
    int64_t bits = 0;
    memcpy(&bits, &time, sizeof(bits));
    return td_key_of_bits(bits);
}

static inline double td_time_of_key(int64_t key)
{
    int64_t bits = td_key_of_bits(key);
    double time = 0;
    memcpy(&time, &bits, sizeof(time));
    return time;
}

#endif
