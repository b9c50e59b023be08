#include "query/series.h"

#include <inttypes.h>

#include "query/result.h"
#include "query/series_groups.h"

#define LOOKS_LONG 8
#define LEAP ((size_t)64)

enum {
    X,
    MEAN,
    MIN,
    MAX,
    COUNT,
    NONFINITE,
    END,
    COLUMN_COUNT
};

/* A point is a digest of its group, but of the ranges only that of x is kept up. */
typedef struct filling {
    td_series_walk walk;
    td_series_groups groups;
    td_digest *points;
    size_t group; /* of the latest stretch, since the next one mostly has the same */
    td_key_range group_keys;
} filling;

/* Counts the keys at the front that are within `bounds`, and widens `seen` to hold them. */
static size_t measure_run(const int64_t *keys, size_t count, td_key_range bounds,
                          td_key_range *seen)
{
    int64_t lowest = seen->least, highest = seen->greatest;
    size_t length = 0;
    while (length < count && keys[length] >= bounds.least && keys[length] <= bounds.greatest) {
        lowest = TD_MIN(lowest, keys[length]);
        highest = TD_MAX(highest, keys[length]);
        length++;
        /* Once a run looks long, it is followed in leaps. */
        for (bool leaping = length == LOOKS_LONG; leaping && length < count;) {
            size_t ahead = TD_MIN(LEAP, count - length);
            td_key_range next = td_kernels_chosen()->find_key_range(keys + length, ahead);
            if (next.least < bounds.least || next.greatest > bounds.greatest) {
                break;
            }
            lowest = TD_MIN(lowest, next.least);
            highest = TD_MAX(highest, next.greatest);
            length += ahead;
        }
    }
    *seen = (td_key_range){lowest, highest};
    return length;
}

/* Every selected key has, unless stored digests are wrong. There is at least one group. */
static bool has_group(const td_series_groups *groups, int64_t key)
{
    return key >= groups->starts[0] && key <= groups->last_key;
}

/* Rows mostly come in order, so a group is looked up once for each run of rows that share it. */
static td_code add_batch(td_series_walk *walk, td_series_batch batch, td_error *err)
{
    const filling *self = TD_OWNER(walk, filling, walk);
    const td_series_groups groups = self->groups;
    for (size_t row = 0, length = 0; row < batch.count; row += length) {
        if (!has_group(&groups, batch.keys[row])) {
            return td_fail(err, TD_ERR_IO, "stored rows do not match their summary");
        }
        size_t group = td_series_group_of(&groups, batch.keys[row]);
        td_digest *point = &self->points[group];
        int64_t *least = groups.by_time ? &point->least_time : &point->least_step;
        int64_t *greatest = groups.by_time ? &point->greatest_time : &point->greatest_step;
        td_key_range seen = {*least, *greatest};
        length = measure_run(batch.keys + row, batch.count - row,
                             td_series_group_keys(&groups, group), &seen);
        *least = seen.least;
        *greatest = seen.greatest;
        point->rows += (int64_t)length;
        if (length == 1) {
            td_digest_add_value(point, batch.values[row]);
        } else {
            td_digest_add_values(point, batch.values + row, length);
        }
    }
    return TD_OK;
}

static bool add_stretch(td_series_walk *walk, const td_series_stretch *stretch)
{
    filling *self = TD_OWNER(walk, filling, walk);
    td_key_range keys = stretch->keys;
    if (!stretch->whole || !has_group(&self->groups, keys.least)) {
        return false;
    }
    if (keys.least < self->group_keys.least || keys.least > self->group_keys.greatest) {
        self->group = td_series_group_of(&self->groups, keys.least);
        self->group_keys = td_series_group_keys(&self->groups, self->group);
    }
    if (keys.greatest > self->group_keys.greatest) {
        return false;
    }
    td_digest_merge(&self->points[self->group], stretch->digest);
    return true;
}

static void store_point(const td_digest *point, bool by_time, void *const *columns, size_t at)
{
    if (by_time) {
        ((double *)columns[X])[at] = td_time_of_key(point->least_time);
        ((double *)columns[END])[at] = td_time_of_key(point->greatest_time);
    } else {
        ((int64_t *)columns[X])[at] = point->least_step;
        ((int64_t *)columns[END])[at] = point->greatest_step;
    }
    ((double *)columns[MEAN])[at] = td_digest_mean(point);
    ((double *)columns[MIN])[at] = point->finite ? point->min : NAN;
    ((double *)columns[MAX])[at] = point->finite ? point->max : NAN;
    ((int64_t *)columns[COUNT])[at] = point->finite;
    ((int64_t *)columns[NONFINITE])[at] = point->rows - point->finite;
}

static size_t columns_of(const td_series_options *options)
{
    return options->with_ends ? COLUMN_COUNT : END;
}

static td_code build_result(td_digest *points, size_t count, const td_series_options *options,
                            td_arena *arena, td_value *result, td_error *err)
{
    static const td_str names[COLUMN_COUNT] = {
        TD_STR_INIT("x"),     TD_STR_INIT("mean"),      TD_STR_INIT("min"), TD_STR_INIT("max"),
        TD_STR_INIT("count"), TD_STR_INIT("nonfinite"), TD_STR_INIT("end")};
    bool by_time = options->by_time;
    int64_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        points[kept] = points[i];
        kept += points[i].rows > 0;
    }
    td_value *members = TD_ARENA_NEW(arena, td_value, COLUMN_COUNT);
    void *columns[COLUMN_COUNT];
    for (int i = 0; i < COLUMN_COUNT; i++) {
        bool whole = i == COUNT || i == NONFINITE || ((i == X || i == END) && !by_time);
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
        .structure = TD_RECORD, .count = columns_of(options), .members = members, .names = names};
    return TD_OK;
}

static td_code check_values(const td_spec *value, td_error *err)
{
    if (value->structure != TD_ARRAY) {
        return td_fail(err, TD_ERR_INVALID, "series expects scalar numbers, got a %s",
                       value->structure == TD_TUPLE ? "tuple" : "record");
    }
    /* What no row has settled yet reads as empty rows of float64. */
    td_dtype dtype = value->dtype == TD_DTYPE_UNKNOWN ? TD_FLOAT64 : value->dtype;
    td_shape shape = {.rank = TD_MAX(value->shape.rank, 0), .dims = value->shape.dims};
    if (shape.rank > 0 || dtype != TD_FLOAT64) {
        return td_fail(err, TD_ERR_INVALID, "series expects scalar numbers, got %s of shape %s",
                       td_dtype_name(dtype), td_shape_format(&shape).text);
    }
    return TD_OK;
}

static td_code check_options(const td_series_options *options, size_t max_size, td_error *err)
{
    if (options->points < 1) {
        return td_fail(err, TD_ERR_INVALID, "points must be at least 1, got %" PRId64,
                       options->points);
    }
    if (options->by_time && ((options->start.given && isnan(options->start.time)) ||
                             (options->stop.given && isnan(options->stop.time)))) {
        return td_fail(err, TD_ERR_INVALID, "start and stop must be times, got NaN");
    }
    return td_result_check_size(
        td_size_multiply((size_t)options->points, columns_of(options) * sizeof(double)), max_size,
        "ask for fewer points", err);
}

td_code td_series_check(const td_spec *metric_spec, const td_series_options *options,
                        size_t max_size, td_error *err)
{
    const td_spec *value = &metric_spec->members[TD_METRIC_VALUE];
    if (value->shape.rank == 0 || td_metric_number_dtype(metric_spec) == TD_DTYPE_UNKNOWN) {
        TD_TRY(check_values(value, err));
    }
    return check_options(options, max_size, err);
}

td_code td_series_compute(td_metric_reader *reader, const td_series_options *options,
                          size_t max_size, td_arena *arena, td_value *result, td_error *err)
{
    filling self = {.walk = {.reader = reader,
                             .options = options,
                             .arena = arena,
                             .with_values = true,
                             .take_stretch = add_stretch,
                             .take_batch = add_batch},
                    .group_keys = {INT64_MAX, INT64_MIN}};
    TD_TRY(check_options(options, max_size, err));
    TD_TRY(td_series_groups_find(reader, options, arena, &self.groups, err));
    self.points = TD_ARENA_NEW(arena, td_digest, self.groups.count);
    if (!self.points) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < self.groups.count; i++) {
        self.points[i] = TD_BLANK_DIGEST;
    }
    if (self.groups.count > 0) {
        TD_TRY(td_series_walk_run(&self.walk, err));
    }
    return build_result(self.points, self.groups.count, options, arena, result, err);
}
