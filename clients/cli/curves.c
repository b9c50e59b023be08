#include "cli/curves.h"

#include <math.h>
#include <stdlib.h>

#include "cli/display/tensor.h"
#include "client/info.h"

/* Enough to get from any range of steps down to one. */
#define LAST_POINTS 256
#define LAST_ROUNDS 9

typedef struct match {
    char *name;
    size_t key_size; /* of a metric's key, which ends its name; 0 for a plain buffer */
    bool metric;
} match;

typedef struct finder {
    td_bytes matches;
    size_t most;
    curve_set *set;
} finder;

/* In a metric, an array of one element counts. */
static bool holds_scalars(const msgpack_object *spec, bool metric)
{
    const msgpack_object *shape = get(spec, "shape");
    bool scalars = td_dtype_is_real(td_dtype_from_name(get_text(spec, "dtype"))) &&
                   shape->type == MSGPACK_OBJECT_ARRAY;
    for (uint32_t i = 0; scalars && i < shape->via.array.size; i++) {
        const msgpack_object *length = &shape->via.array.ptr[i];
        scalars = metric && length->type == MSGPACK_OBJECT_POSITIVE_INTEGER && length->via.u64 == 1;
    }
    return scalars;
}

static bool note_match(void *context, const msgpack_object *info)
{
    finder *self = context;
    td_str kind = get_text(info, "kind"), name = get_text(info, "name");
    bool metric = td_str_is(kind, "metric");
    const msgpack_object *spec = get(info, "spec");
    if (td_str_is(kind, "accumulator") ||
        !holds_scalars(metric ? get(get(spec, "record"), "value") : spec, metric)) {
        self->set->unfit++;
    } else if (self->set->count == self->most) {
        self->set->left_out++;
    } else {
        size_t key_size = metric ? name.size - td_info_run_size(info) - 1 : 0;
        match found = {checked(strndup(name.data, name.size)), TD_MIN(key_size, name.size), metric};
        check_memory(td_bytes_append(&self->matches, &found, sizeof found));
        self->set->count++;
    }
    return true;
}

static chart_point *add_points(session *self, curve *fetched, size_t count)
{
    chart_point *points = checked(TD_ARENA_NEW(&self->arena, chart_point, count));
    fetched->points = points;
    fetched->count = count;
    return points;
}

/* The mean of the last step. Each round narrows the last group down to a part of itself. */
static td_code fetch_last(session *self, int64_t start, curve *fetched, td_error *err)
{
    for (size_t round = 0, groups = 2; round < LAST_ROUNDS && groups > 1; round++) {
        request question = request_new("series", fetched->name);
        request_set(&question, "start", json_integer(start));
        request_set(&question, "points", json_integer(LAST_POINTS));
        request_set(&question, "plain", checked(json_object_new_boolean(true)));
        request_forward(&question, self->args, OPT(WORKER));
        const msgpack_object *series = NULL;
        TD_TRY(ask(self, question, &series, err));
        if ((groups = get(series, "x")->via.array.size) > 0) {
            TD_TRY(td_unpack_int(&get(series, "x")->via.array.ptr[groups - 1], &start, err));
            TD_TRY(td_unpack_double(&get(series, "mean")->via.array.ptr[groups - 1], &fetched->last,
                                    err));
        }
    }
    return TD_OK;
}

static td_code fetch_series(session *self, int most, curve *fetched, td_error *err)
{
    request question = request_new("series", fetched->name);
    request_set(&question, "points", json_integer(most));
    request_forward(&question, self->args, OPT(WORKER));
    const msgpack_object *series = NULL;
    TD_TRY(ask(self, question, &series, err));
    static const char *const keys[] = {"x", "mean", "min", "max", "count", "nonfinite"};
    td_value columns[TD_COUNT(keys)];
    for (size_t i = 0; i < TD_COUNT(keys); i++) {
        TD_TRY(read_value(self, get(series, keys[i]), &columns[i], err));
    }
    chart_point *points = add_points(self, fetched, (size_t)columns[0].array.count);
    for (size_t i = 0; i < fetched->count; i++) {
        double row[TD_COUNT(keys)];
        for (size_t k = 0; k < TD_COUNT(keys); k++) {
            row[k] = element_as_double(&columns[k].array, (int64_t)i);
        }
        points[i] = (chart_point){row[0], row[1], row[2], row[3], (int64_t)row[4], (int64_t)row[5]};
    }
    const int64_t *steps = columns[0].array.data;
    int64_t start = 0;
    if (fetched->count == 0) {
        return TD_OK;
    }
    memcpy(&start, steps + fetched->count - 1, sizeof start);
    return fetch_last(self, start, fetched, err);
}

static chart_point summarize(const td_array *rows, int64_t start, int64_t stop)
{
    chart_point point = {(double)start, NAN, NAN, NAN, 0, 0};
    long double sum = 0;
    for (int64_t i = start; i < stop; i++) {
        double value = element_as_double(rows, i);
        if (isfinite(value)) {
            sum += value;
            point.min = point.min <= value ? point.min : value;
            point.max = point.max >= value ? point.max : value;
            point.count++;
        }
    }
    point.nonfinite = stop - start - point.count;
    point.mean = point.count > 0 ? (double)(sum / point.count) : NAN;
    return point;
}

/* `series` is for metrics alone, so a plain buffer's rows are grouped here, by index. */
static td_code fetch_rows(session *self, int most, curve *fetched, td_error *err)
{
    td_value rows;
    TD_TRY(ask_value(self, request_new("values", fetched->name), &rows, err));
    if (rows.structure != TD_ARRAY || !td_dtype_is_real(rows.array.dtype)) {
        return TD_OK; /* replaced since it was listed */
    }
    int64_t size = rows.array.count, count = TD_MIN(size, most);
    chart_point *points = add_points(self, fetched, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        points[i] = summarize(&rows.array, i * size / count, (i + 1) * size / count);
    }
    fetched->last = size > 0 ? element_as_double(&rows.array, size - 1) : NAN;
    return TD_OK;
}

static td_code fetch_curve(session *self, const match *found, int points, curve *fetched,
                           td_error *err)
{
    size_t size = strlen(found->name);
    const char *name = checked(td_arena_copy(&self->arena, found->name, size));
    *fetched =
        (curve){{name, size}, {name + size - found->key_size, found->key_size}, NULL, 0, NAN};
    td_code code = (found->metric ? fetch_series : fetch_rows)(self, points, fetched, err);
    return code == TD_ERR_NOT_FOUND ? TD_OK : code; /* deleted since it was listed */
}

static td_code find_matches(session *self, finder *search, td_error *err)
{
    const char *pattern = self->args->words[0];
    TD_TRY(for_each(self, "list", pattern, note_match, search, err));
    if (search->set->count > 0 || search->set->unfit > 0) {
        return TD_OK;
    }
    char *under = NULL;
    checked(asprintf(&under, "%s/*", pattern) < 0 ? NULL : under);
    td_code code = for_each(self, "list", under, note_match, search, err);
    free(under);
    return code;
}

td_code fetch_curves(session *self, size_t most, int points, curve_set *set, td_error *err)
{
    *set = (curve_set){0};
    finder search = {.most = most, .set = set};
    td_code code = find_matches(self, &search, err);
    set->curves = checked(TD_ARENA_NEW(&self->arena, curve, set->count));
    for (size_t i = 0; i < set->count; i++) {
        const match *found = TD_ITEMS(search.matches, match) + i;
        if (code == TD_OK) {
            code = fetch_curve(self, found, points, &set->curves[i], err);
        }
        free(found->name);
    }
    td_bytes_free(&search.matches);
    return code;
}
