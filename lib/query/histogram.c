#include "query/histogram.h"

#include <inttypes.h>

#include "query/result.h"
#include "query/scan.h"
#include "tensor/convert.h"

#define BLOCK ((size_t)2048)

typedef struct bins {
    int64_t count;
    double low, high;
    double *edges;
    int64_t *counts;
} bins;

static size_t load_block(const td_array *rows, size_t first, double *values)
{
    size_t count = TD_MIN(BLOCK, (size_t)rows->count - first);
    td_widen(rows->dtype, (const char *)rows->data + first * td_dtype_size(rows->dtype), values,
             count);
    return count;
}

static void find_range(const td_array *rows, const td_arena *arena, bins *histogram)
{
    double low = INFINITY, high = -INFINITY, values[BLOCK];
    for (size_t first = 0; first < (size_t)rows->count && !td_arena_is_unwanted(arena);
         first += BLOCK) {
        size_t count = load_block(rows, first, values);
        for (size_t i = 0; i < count; i++) {
            values[i] += values[i] * 0; /* makes the infinities NaN, so they are skipped too */
        }
        low = fmin(low, td_scan_reals(TD_SCAN_MIN_OF_NUMBERS, values, count));
        high = fmax(high, td_scan_reals(TD_SCAN_MAX_OF_NUMBERS, values, count));
    }
    histogram->low = low > high ? 0 : low == high ? low - 0.5 : low;
    histogram->high = low > high ? 1 : low == high ? high + 0.5 : high;
}

/* Rounds as numpy.linspace does. A range wider than float64 is worked out at half its size. */
static void place_edges(const bins *histogram)
{
    double scale = isfinite(histogram->high - histogram->low) ? 1 : 2;
    double low = histogram->low / scale, width = histogram->high / scale - low;
    double count = (double)histogram->count, step = width / count;
    for (int64_t i = 0; i < histogram->count; i++) {
        double distance = step == 0 ? (double)i / count * width : (double)i * step;
        histogram->edges[i] = fmin((distance + low) * scale, histogram->high);
    }
    histogram->edges[histogram->count] = histogram->high;
}

/* The last bin whose lower edge is at most `x`. */
static int64_t search_edges(const bins *histogram, double x)
{
    int64_t low = 0, high = histogram->count;
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        *(histogram->edges[middle] <= x ? &low : &high) = middle;
    }
    return low;
}

/* The edges decide. Arithmetic only makes a guess, which rounding seldom spoils. */
static void count_block(bins histogram, const double *values, const int64_t *repeats, size_t count)
{
    double per_unit = (double)histogram.count / (histogram.high - histogram.low);
    double last = (double)(histogram.count - 1);
    for (size_t i = 0; i < count; i++) {
        double x = values[i];
        if (x >= histogram.low && x <= histogram.high) {
            double guess = (x - histogram.low) * per_unit;
            int64_t bin = (int64_t)TD_MIN(guess, last);
            if (TD_UNLIKELY(x < histogram.edges[bin] || x >= histogram.edges[bin + 1])) {
                bin = search_edges(&histogram, x);
            }
            histogram.counts[bin] += repeats ? repeats[i] : 1;
        }
    }
}

static td_code check_options(td_dtype dtype, const td_histogram_options *options, size_t max_size,
                             td_error *err)
{
    if (options->bins < 1) {
        return td_fail(err, TD_ERR_INVALID, "bins must be at least 1, got %" PRId64, options->bins);
    }
    if (options->has_range &&
        !(isfinite(options->low) && isfinite(options->high) && options->low < options->high)) {
        return td_fail(err, TD_ERR_INVALID,
                       "range must be two finite, rising numbers, got [%g, %g]", options->low,
                       options->high);
    }
    if (!td_dtype_is_real(dtype)) {
        return td_fail(err, TD_ERR_DTYPE, "histogram expects real numbers, got %s",
                       td_dtype_name(dtype));
    }
    return td_result_check_size(td_size_multiply(2 * (size_t)options->bins + 1, sizeof(double)),
                                max_size, "ask for fewer bins", err);
}

td_code td_histogram_compute(const td_array *rows, const td_histogram_options *options,
                             size_t max_size, td_arena *arena, td_value *result, td_error *err)
{
    static const td_str names[] = {TD_STR_INIT("counts"), TD_STR_INIT("edges")};
    TD_TRY(check_options(rows->dtype, options, max_size, err));
    td_value *members = TD_ARENA_NEW(arena, td_value, TD_COUNT(names));
    if (!members) {
        return td_fail_memory(err);
    }
    bins histogram = {.count = options->bins, .low = options->low, .high = options->high};
    histogram.counts = td_value_alloc(&members[0], TD_INT64, 1, &options->bins, arena);
    histogram.edges =
        td_value_alloc(&members[1], TD_FLOAT64, 1, &(int64_t){options->bins + 1}, arena);
    if (!histogram.counts || !histogram.edges) {
        return td_fail_memory(err);
    }
    if (!options->has_range) {
        find_range(rows, arena, &histogram);
    }
    place_edges(&histogram);
    memset(histogram.counts, 0, (size_t)histogram.count * sizeof(int64_t));
    double values[BLOCK];
    for (size_t first = 0; first < (size_t)rows->count && !td_arena_is_unwanted(arena);
         first += BLOCK) {
        count_block(histogram, values, options->repeats ? options->repeats + first : NULL,
                    load_block(rows, first, values));
    }
    *result = (td_value){
        .structure = TD_RECORD, .count = TD_COUNT(names), .members = members, .names = names};
    return TD_OK;
}
