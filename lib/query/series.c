#include "query/series.h"

#include <inttypes.h>

#include "query/result.h"
#include "query/scan.h"
#include "query/series_groups.h"

/* Shorter runs of rows in one group are not worth a kernel's start. */
#define LONG_RUN 32
#define LOOKS_LONG 8
#define LEAP ((size_t)64)

/* Values past this could overflow a sum, so they are summed apart, at a smaller scale. */
#define VAST 0x1p900
#define VAST_SCALE 0x1p-100

enum {
    X,
    MEAN,
    MIN,
    MAX,
    COUNT,
    NONFINITE,
    COLUMN_COUNT
};

typedef struct point {
    int64_t least_key;
    int64_t count, nonfinite;
    double sum, vast_sum, min, max;
} point;

static void add_value(point *into, double x)
{
    if (TD_LIKELY(fabs(x) < VAST)) {
        into->sum += x;
    } else if (isfinite(x)) {
        into->vast_sum += x * VAST_SCALE;
    } else {
        into->nonfinite++;
        return;
    }
    into->count++;
    into->min = TD_MIN(into->min, x);
    into->max = TD_MAX(into->max, x);
}

static void add_run(point *into, const double *values, size_t count)
{
    if (count >= LONG_RUN) {
        double min = td_scan_reals(TD_SCAN_MIN, values, count);
        double max = td_scan_reals(TD_SCAN_MAX_OF_NUMBERS, values, count);
        if (min > -VAST && max < VAST) {
            into->count += (int64_t)count;
            into->sum += td_scan_reals(TD_SCAN_SUM, values, count);
            into->min = TD_MIN(into->min, min);
            into->max = TD_MAX(into->max, max);
            return;
        }
    }
    for (size_t i = 0; i < count; i++) {
        add_value(into, values[i]);
    }
}

/* Counts the keys at the front that are within `bounds`, and lowers `least` to theirs. */
static size_t measure_run(const int64_t *keys, size_t count, td_key_range bounds, int64_t *least)
{
    int64_t lowest = *least;
    size_t length = 0;
    while (length < count && keys[length] >= bounds.least && keys[length] <= bounds.greatest) {
        lowest = TD_MIN(lowest, keys[length]);
        length++;
        /* Once a run looks long, it is followed in leaps. */
        for (bool leaping = length == LOOKS_LONG; leaping && length < count;) {
            size_t ahead = TD_MIN(LEAP, count - length);
            td_key_range next = td_kernels_chosen()->find_key_range(keys + length, ahead);
            if (next.least < bounds.least || next.greatest > bounds.greatest) {
                break;
            }
            lowest = TD_MIN(lowest, next.least);
            length += ahead;
        }
    }
    *least = lowest;
    return length;
}

/* Rows mostly come in order, so a group is looked up once for each run of rows that share it. */
static void add_batch(const td_series_groups *groups, const td_series_rows *batch, point *points)
{
    for (size_t row = 0, length = 0; row < batch->count; row += length) {
        size_t group = td_series_group_of(groups, batch->keys[row]);
        td_key_range bounds = {groups->starts[group], group + 1 < groups->count
                                                          ? groups->starts[group + 1] - 1
                                                          : groups->last_key};
        length =
            measure_run(batch->keys + row, batch->count - row, bounds, &points[group].least_key);
        add_run(&points[group], batch->values + row, length);
    }
}

static double mean_of(const point *group)
{
    double count = (double)group->count;
    double mean = group->sum / count + group->vast_sum / count / VAST_SCALE;
    return fmin(fmax(mean, group->min), group->max); /* rounding must not take it outside them */
}

static void store_point(const point *group, bool by_time, void *const *columns, size_t at)
{
    if (by_time) {
        ((double *)columns[X])[at] = td_series_time_of(group->least_key);
    } else {
        ((int64_t *)columns[X])[at] = group->least_key;
    }
    ((double *)columns[MEAN])[at] = group->count ? mean_of(group) : NAN;
    ((double *)columns[MIN])[at] = group->count ? group->min : NAN;
    ((double *)columns[MAX])[at] = group->count ? group->max : NAN;
    ((int64_t *)columns[COUNT])[at] = group->count;
    ((int64_t *)columns[NONFINITE])[at] = group->nonfinite;
}

static td_code build_result(point *points, size_t count, bool by_time, td_arena *arena,
                            td_value *result, td_error *err)
{
    static const td_str names[COLUMN_COUNT] = {TD_STR_INIT("x"),     TD_STR_INIT("mean"),
                                               TD_STR_INIT("min"),   TD_STR_INIT("max"),
                                               TD_STR_INIT("count"), TD_STR_INIT("nonfinite")};
    int64_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        points[kept] = points[i];
        kept += points[i].count + points[i].nonfinite > 0;
    }
    td_value *members = TD_ARENA_NEW(arena, td_value, COLUMN_COUNT);
    void *columns[COLUMN_COUNT];
    for (int i = 0; i < COLUMN_COUNT; i++) {
        bool whole = i == COUNT || i == NONFINITE || (i == X && !by_time);
        columns[i] =
            members ? td_value_alloc(&members[i], whole ? TD_INT64 : TD_FLOAT64, 1, &kept, arena)
                    : NULL;
        if (!columns[i]) {
            return td_fail_memory(err);
        }
    }
    for (size_t i = 0; i < (size_t)kept; i++) {
        store_point(&points[i], by_time, columns, i);
    }
    *result = (td_value){
        .structure = TD_RECORD, .count = COLUMN_COUNT, .members = members, .names = names};
    return TD_OK;
}

static td_code check_options(const td_array *values, const td_series_options *options,
                             size_t max_size, td_error *err)
{
    if (values->rank != 1 || !td_dtype_is_real(values->dtype)) {
        td_shape shape = {.rank = values->rank - 1, .dims = values->dims + 1};
        return td_fail(err, TD_ERR_INVALID, "series expects scalar numbers, got %s of shape %s",
                       td_dtype_name(values->dtype), td_shape_format(&shape).text);
    }
    if (options->points < 1) {
        return td_fail(err, TD_ERR_INVALID, "points must be at least 1, got %" PRId64,
                       options->points);
    }
    if (options->by_time && ((options->start.given && isnan(options->start.time)) ||
                             (options->stop.given && isnan(options->stop.time)))) {
        return td_fail(err, TD_ERR_INVALID, "start and stop must be times, got NaN");
    }
    return td_result_check_size(
        td_size_multiply((size_t)options->points, COLUMN_COUNT * sizeof(double)), max_size,
        "ask for fewer points", err);
}

td_code td_series_compute(const td_value *rows, const td_series_options *options, size_t max_size,
                          td_arena *arena, td_value *result, td_error *err)
{
    TD_TRY(check_options(&rows->members[TD_METRIC_VALUE].array, options, max_size, err));
    td_series_groups groups;
    TD_TRY(td_series_groups_find(rows, options, arena, &groups, err));
    point *points = TD_ARENA_NEW(arena, point, groups.count);
    if (!points) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < groups.count; i++) {
        points[i] = (point){.least_key = INT64_MAX, .min = INFINITY, .max = -INFINITY};
    }
    td_series_rows batch;
    for (td_series_rows_start(&batch, rows, options);
         !td_arena_is_unwanted(arena) && td_series_rows_next(&batch, true);) {
        add_batch(&groups, &batch, points);
    }
    return build_result(points, groups.count, options->by_time, arena, result, err);
}
