#include "query/series_groups.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "query/kernels.h"
#include "query/key_set.h"
#include "tensor/convert.h"

/* How many keys a computed bound may be off by, before a longer search is needed. */
#define NEARBY 4

/* A float's bits are a sign and a magnitude. Both zeros get the key 0. */
static int64_t key_of_bits(int64_t bits)
{
    return bits < 0 ? INT64_MIN - bits : bits;
}

static int64_t key_of_time(double time)
{
    int64_t bits = 0;
    memcpy(&bits, &time, sizeof(bits));
    return key_of_bits(bits);
}

double td_series_time_of(int64_t key)
{
    int64_t bits = key_of_bits(key);
    double time = 0;
    memcpy(&time, &bits, sizeof(time));
    return time;
}

static int64_t key_of_bound(const td_series_options *options, const td_series_bound *bound)
{
    return options->by_time ? key_of_time(bound->time) : bound->step;
}

void td_series_rows_start(td_series_rows *batch, const td_value *rows,
                          const td_series_options *options)
{
    /* A time that is not finite has no place on the axis. */
    int64_t least = options->by_time ? key_of_time(-DBL_MAX) : INT64_MIN;
    int64_t greatest = options->by_time ? key_of_time(DBL_MAX) : INT64_MAX;
    batch->rows = rows;
    batch->options = options;
    batch->next = 0;
    batch->least =
        options->start.given ? TD_MAX(least, key_of_bound(options, &options->start)) : least;
    batch->greatest = greatest;
    if (options->stop.given) {
        int64_t stop = key_of_bound(options, &options->stop);
        if (stop <= batch->least) {
            batch->next = SIZE_MAX;
        } else {
            batch->greatest = TD_MIN(greatest, stop - 1);
        }
    }
}

static const char *column_at(const td_series_rows *batch, int member)
{
    const td_array *column = &batch->rows->members[member].array;
    return (const char *)column->data + batch->next * td_dtype_size(column->dtype);
}

static void drop_unselected(td_series_rows *batch, bool with_values)
{
    const char *workers = column_at(batch, TD_METRIC_WORKER);
    const int64_t *keys = batch->keys;
    const double *values = batch->values;
    td_series_options options = *batch->options;
    int64_t least = batch->least, greatest = batch->greatest;
    size_t kept = 0;
    for (size_t i = 0, count = batch->count; i < count; i++) {
        int64_t key = options.by_time ? key_of_bits(keys[i]) : keys[i];
        int32_t worker = options.worker;
        if (options.has_worker) {
            memcpy(&worker, workers + i * sizeof(worker), sizeof(worker));
        }
        batch->copied_keys[kept] = key;
        if (with_values) {
            batch->copied_values[kept] = values[i];
        }
        kept += (key >= least) & (key <= greatest) & (worker == options.worker);
    }
    batch->keys = batch->copied_keys;
    batch->values = batch->copied_values;
    batch->count = kept;
}

/* Most batches are selected whole or not at all, and need no look at each row. */
static void select_rows(td_series_rows *batch, bool with_values)
{
    td_key_range held = td_kernels_chosen()->find_key_range(batch->keys, batch->count);
    bool bits_are_keys = !batch->options->by_time || held.least >= 0;
    if (bits_are_keys && (held.greatest < batch->least || held.least > batch->greatest)) {
        batch->count = 0;
    } else if (!bits_are_keys || batch->options->has_worker || held.least < batch->least ||
               held.greatest > batch->greatest) {
        drop_unselected(batch, with_values);
    }
}

static bool is_aligned(const void *data)
{
    return (uintptr_t)data % sizeof(int64_t) == 0;
}

bool td_series_rows_next(td_series_rows *batch, bool with_values)
{
    const td_series_options *options = batch->options;
    const td_array *column = &batch->rows->members[TD_METRIC_VALUE].array;
    if (batch->next >= (size_t)column->count) {
        return false;
    }
    size_t count = batch->count = TD_MIN(TD_SERIES_BATCH, (size_t)column->count - batch->next);
    const void *keys = column_at(batch, options->by_time ? TD_METRIC_TIME : TD_METRIC_STEP);
    const void *values = column_at(batch, TD_METRIC_VALUE);
    batch->keys =
        is_aligned(keys) ? keys : memcpy(batch->copied_keys, keys, count * sizeof(int64_t));
    if (with_values && (column->dtype != TD_FLOAT64 || !is_aligned(values))) {
        td_widen(column->dtype, values, batch->copied_values, count);
        values = batch->copied_values;
    }
    batch->values = with_values ? values : NULL;
    if (options->by_time || options->has_worker || options->start.given || options->stop.given) {
        select_rows(batch, with_values);
    }
    batch->next += count;
    return true;
}

/* What a first look at the selected keys finds. */
typedef struct survey {
    int64_t least, greatest;
    size_t distinct; /* counted up to `room` */
    size_t room;
    int64_t *keys; /* the distinct ones */
    td_key_set seen;
} survey;

static void survey_batch(survey *found, const int64_t *keys, size_t count)
{
    td_key_range held = td_kernels_chosen()->find_key_range(keys, count);
    found->least = TD_MIN(found->least, held.least);
    found->greatest = TD_MAX(found->greatest, held.greatest);
    for (size_t i = 0; i < count && found->distinct < found->room; i++) {
        if ((i == 0 || keys[i] != keys[i - 1]) && td_key_set_add(&found->seen, keys[i])) {
            found->keys[found->distinct++] = keys[i];
        }
    }
}

static int compare_keys(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static uint64_t keys_between(int64_t low, int64_t high)
{
    return (uint64_t)high - (uint64_t)low;
}

static void divide_steps(td_series_groups *groups, int64_t least)
{
    uint64_t width = keys_between(least, groups->last_key);
    for (size_t i = 0; i < groups->count; i++) {
        unsigned __int128 distance =
            ((unsigned __int128)width * i + groups->count - 1) / groups->count;
        groups->starts[i] = (int64_t)((uint64_t)least + (uint64_t)distance);
    }
}

/* The protocol's formula, in float64, scaled down where it would overflow. */
typedef struct time_scale {
    double factor, low, width, points;
} time_scale;

static bool reaches_group(const time_scale *scale, int64_t key, size_t group)
{
    double distance = td_series_time_of(key) * scale->factor - scale->low;
    return distance * scale->points / scale->width >= (double)group;
}

/* The least key from `low` to `high` that reaches `group`, as `high` does. */
static int64_t find_time_bound(const time_scale *scale, size_t group, int64_t low, int64_t high)
{
    double estimate = scale->low + scale->width * ((double)group / scale->points);
    int64_t near = key_of_time(estimate / scale->factor);
    if (near - NEARBY > low && near + NEARBY < high &&
        !reaches_group(scale, near - NEARBY, group) && reaches_group(scale, near + NEARBY, group)) {
        low = near - NEARBY;
        high = near + NEARBY;
    }
    while (low < high) {
        int64_t middle = low + (int64_t)(keys_between(low, high) / 2);
        if (reaches_group(scale, middle, group)) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static void divide_times(td_series_groups *groups, int64_t least)
{
    double low = td_series_time_of(least), high = td_series_time_of(groups->last_key);
    double points = (double)groups->count;
    double factor = isfinite((high - low) * points) ? 1 : 0x1p-66;
    time_scale scale = {factor, low * factor, high * factor - low * factor, points};
    groups->starts[0] = least;
    for (size_t i = 1; i < groups->count; i++) {
        groups->starts[i] = find_time_bound(&scale, i, groups->starts[i - 1], groups->last_key);
    }
}

/* How far x lies past the least. */
static double distance_of(const td_series_groups *groups, int64_t key)
{
    return groups->by_time ? td_series_time_of(key) - groups->first_time
                           : (double)keys_between(groups->starts[0], key);
}

td_code td_series_groups_find(const td_value *rows, const td_series_options *options,
                              td_arena *arena, td_series_groups *groups, td_error *err)
{
    size_t points = (size_t)options->points;
    size_t room = TD_MIN(points + 1, (size_t)td_value_row_count(rows));
    survey found = {.least = INT64_MAX,
                    .greatest = INT64_MIN,
                    .room = room,
                    .keys = TD_ARENA_NEW(arena, int64_t, room)};
    if (!found.keys || !td_key_set_init(&found.seen, room, arena)) {
        return td_fail_memory(err);
    }
    td_series_rows batch;
    for (td_series_rows_start(&batch, rows, options); td_series_rows_next(&batch, false);) {
        survey_batch(&found, batch.keys, batch.count);
    }
    *groups = (td_series_groups){.count = TD_MIN(found.distinct, points),
                                 .starts = found.keys,
                                 .last_key = found.greatest,
                                 .by_time = options->by_time};
    if (found.distinct <= points) {
        qsort(groups->starts, groups->count, sizeof(int64_t), compare_keys);
    } else if (options->by_time) {
        divide_times(groups, found.least);
    } else {
        divide_steps(groups, found.least);
    }
    if (groups->count > 1) {
        groups->first_time = options->by_time ? td_series_time_of(found.least) : 0;
        groups->per_unit = (double)groups->count / distance_of(groups, groups->last_key);
    }
    return TD_OK;
}

size_t td_series_group_of(const td_series_groups *groups, int64_t key)
{
    const int64_t *starts = groups->starts;
    double guess = distance_of(groups, key) * groups->per_unit, last = (double)(groups->count - 1);
    size_t low = (size_t)(int64_t)TD_MIN(guess, last), high = low + 1;
    if (key < starts[low]) {
        high = low;
        low = 0;
    } else if (high < groups->count && key >= starts[high]) {
        high = groups->count;
    }
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(starts[middle] <= key ? &low : &high) = middle;
    }
    return low;
}
