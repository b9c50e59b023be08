/* Reads that compute something from the rows. */
#include <math.h>

#include "daemon/calls/parameters.h"
#include "daemon/calls/query.h"
#include "daemon/methods/methods.h"
#include "disk/metric_reader.h"
#include "query/histogram.h"
#include "query/series.h"
#include "store/read.h"

/* Holds the array that `field`, `start` and `stop` pick. */
static td_code hold_array(td_call *call, td_query *query, td_error *err)
{
    td_entry *entry = NULL;
    td_member_keys field;
    td_slice slice;
    td_standing held;
    TD_TRY(td_call_member_keys(call, TD_OPT_FIELD, &field, err));
    TD_TRY(td_call_slice(call, &slice, err));
    TD_TRY(td_call_standing(call, TD_KINDS_WITH_ROWS, &entry, &held, err));
    td_stride stride = td_slice_resolve(slice, held.size);
    int64_t first = held.first + stride.first;
    TD_TRY(td_query_hold(call, query, entry, first, first + stride.count, stride.count, err));
    return td_source_choose_field(query->source, field, call->arena, err) == TD_OK
               ? TD_OK
               : td_call_blame(call, err);
}

/* `*sketch` is NULL unless the call names an accumulator of quantiles. */
static td_code find_sketch(td_call *call, const td_sketch **sketch, td_error *err)
{
    static const td_option for_rows[] = {TD_OPT_FIELD, TD_OPT_START, TD_OPT_STOP};
    const td_entry *entry = td_store_find(call->store, call->arguments[0].text);
    *sketch = entry ? td_entry_sketch(entry) : NULL;
    if (entry && !*sketch && td_entry_standing(entry).kind == TD_KIND_ACCUMULATOR) {
        td_error_set(
            err, TD_ERR_INVALID,
            "expected a buffer or a metric, but it is an accumulator, and its op is not quantiles");
        return td_call_blame(call, err);
    }
    for (size_t i = 0; *sketch && i < TD_COUNT(for_rows); i++) {
        if (td_option_given(&call->options, for_rows[i])) {
            td_error_set(err, TD_ERR_INVALID,
                         "an accumulator of quantiles keeps no rows to pick from");
            td_option_blame(for_rows[i], err);
            return td_call_blame(call, err);
        }
    }
    return TD_OK;
}

/* Rows may hold no bytes and still each give a result, and narrow types cost as wide ones do. */
static size_t cost_of_scanning(const td_array *array)
{
    double slots = 1;
    for (int i = 0; i < array->rank; i++) {
        slots *= (double)TD_MAX(array->dims[i], 1);
    }
    return (size_t)TD_MIN(TD_MAX(slots, (double)array->count) * sizeof(double), 1e18);
}

static td_code read_reduce_options(td_call *call, td_reduce_options *options, td_error *err)
{
    const msgpack_object *axis = td_option_object(&call->options, TD_OPT_AXIS);
    const msgpack_object *q = td_option_object(&call->options, TD_OPT_Q);
    td_str word;
    double *quantiles = NULL;
    *options = (td_reduce_options){
        .skip_nan = td_option_flag(&call->options, TD_OPT_SKIP_NAN, false),
        .all_axes = axis && td_object_text(axis, &word) && td_str_is(word, "all"),
    };
    if (axis && !options->all_axes && td_unpack_int(axis, &options->axis, err) != TD_OK) {
        return td_fail(err, TD_ERR_INVALID,
                       "option \"axis\": expected an integer or \"all\", got %s",
                       td_object_kind(axis));
    }
    if (q && td_unpack_doubles(q, call->arena, &quantiles, &options->q_count, &options->q_is_array,
                               err) != TD_OK) {
        return td_option_blame(TD_OPT_Q, err);
    }
    options->q = quantiles;
    return td_op_parse(call->arguments[1].text, &options->op, err);
}

typedef struct reduce_query {
    td_query query;
    td_reduce_options options;
} reduce_query;

static td_code plan_reduction(td_query *query, td_error *err)
{
    const td_reduce_options *options = &((reduce_query *)query)->options;
    td_value rows;
    TD_TRY(td_source_read(query->source, query->fetch, query->arena, &rows, err));
    TD_TRY(td_reduction_plan(&rows.array, options, query->max_size, query->arena, &query->reduction,
                             err));
    size_t cost = cost_of_scanning(&rows.array);
    query->cost = options->q ? 16 * TD_MIN(cost + options->q_count * sizeof(double), TD_GIB) : cost;
    return TD_OK;
}

static td_code reduce_sketch(const td_sketch *sketch, reduce_query *self, td_error *err)
{
    const td_reduce_options *options = &self->options;
    if (options->op != TD_OP_QUANTILE || !options->q || options->axis != 0) {
        return td_fail(err, TD_ERR_INVALID,
                       "an accumulator of quantiles reduces only by quantile, with q and no axis");
    }
    return td_sketch_quantiles(sketch, options->q, options->q_count, options->q_is_array,
                               self->query.arena, &self->query.result, err);
}

td_code td_answer_reduce(td_call *call, td_error *err)
{
    reduce_query *self = td_query_new(call, sizeof *self);
    if (!self) {
        return td_fail_memory(err);
    }
    TD_TRY(read_reduce_options(call, &self->options, err));
    const td_sketch *sketch = NULL;
    TD_TRY(find_sketch(call, &sketch, err));
    if (!sketch) {
        TD_TRY(hold_array(call, &self->query, err));
        self->query.load = plan_reduction;
    } else if (reduce_sketch(sketch, self, err) != TD_OK) {
        return td_call_blame(call, err);
    }
    return td_query_answer(call, &self->query, err);
}

typedef struct histogram_query {
    td_query query;
    td_value rows;
    td_histogram_options options;
} histogram_query;

static size_t cost_of_histogram(const histogram_query *self)
{
    return cost_of_scanning(&self->rows.array) +
           TD_MIN((size_t)self->options.bins, TD_GIB) * 2 * sizeof(double);
}

static td_code load_histogram(td_query *query, td_error *err)
{
    histogram_query *self = (histogram_query *)query;
    TD_TRY(td_source_read(query->source, query->fetch, query->arena, &self->rows, err));
    query->cost = cost_of_histogram(self);
    return TD_OK;
}

static td_code compute_histogram(td_query *query, td_error *err)
{
    histogram_query *self = (histogram_query *)query;
    return td_histogram_compute(&self->rows.array, &self->options, query->max_size, query->arena,
                                &query->result, err);
}

static td_code read_range(td_call *call, td_histogram_options *options, td_error *err)
{
    const msgpack_object *range = td_option_object(&call->options, TD_OPT_RANGE);
    double *ends = NULL;
    size_t count = 0;
    if (!range) {
        return TD_OK;
    }
    TD_TRY(td_unpack_doubles(range, call->arena, &ends, &count, NULL, err));
    if (count != 2) {
        return td_fail(err, TD_ERR_INVALID, "expected 2 numbers, got %zu", count);
    }
    options->has_range = true;
    options->low = ends[0];
    options->high = ends[1];
    return TD_OK;
}

static void pack_counted_histogram(td_packer *packer, const td_query *query)
{
    const histogram_query *self = (const histogram_query *)query;
    const int64_t *repeats = self->options.repeats;
    int64_t count = repeats ? 0 : self->rows.array.count;
    for (int64_t i = 0; repeats && i < self->rows.array.count; i++) {
        count += repeats[i];
    }
    td_query_pack_members_and(packer, query, 1);
    td_pack_int(td_pack_key(packer, "count"), count);
}

td_code td_answer_histogram(td_call *call, td_error *err)
{
    histogram_query *self = td_query_new(call, sizeof *self);
    if (!self) {
        return td_fail_memory(err);
    }
    self->options.bins = td_option_int(&call->options, TD_OPT_BINS, 10);
    if (read_range(call, &self->options, err) != TD_OK) {
        return td_option_blame(TD_OPT_RANGE, err);
    }
    const td_sketch *sketch = NULL;
    TD_TRY(find_sketch(call, &sketch, err));
    if (sketch) {
        TD_TRY(td_sketch_for_histogram(sketch, call->arena, &self->rows, &self->options, err));
        self->query.cost = cost_of_histogram(self);
    } else {
        TD_TRY(hold_array(call, &self->query, err));
        self->query.load = load_histogram;
    }
    self->query.compute = compute_histogram;
    self->query.pack = td_option_flag(&call->options, TD_OPT_COUNTED, false)
                           ? pack_counted_histogram
                           : td_query_pack_members;
    return td_query_answer(call, &self->query, err);
}

typedef struct series_query {
    td_query query;
    td_series_options options;
} series_query;

static td_code compute_series(td_query *query, td_error *err)
{
    series_query *self = (series_query *)query;
    td_source_reader rows;
    TD_TRY(td_source_reader_start(&rows, query->source, query->fetch, query->arena, err));
    return td_series_compute(&rows.reader, &self->options, query->max_size, query->arena,
                             &query->result, err);
}

static td_code read_series_bound(td_call *call, td_option option, bool by_time,
                                 td_series_bound *bound, td_error *err)
{
    const msgpack_object *object = td_option_object(&call->options, option);
    bound->given = object != NULL;
    td_code code = !object   ? TD_OK
                   : by_time ? td_unpack_double(object, &bound->time, err)
                             : td_unpack_int(object, &bound->step, err);
    if (code == TD_OK && isnan(bound->time)) {
        code = td_fail(err, TD_ERR_INVALID, "expected a time, got NaN");
    }
    return code == TD_OK ? TD_OK : td_option_blame(option, err);
}

static td_code read_series_options(td_call *call, td_series_options *options, td_error *err)
{
    const td_options *given = &call->options;
    td_str x = td_option_text(given, TD_OPT_X);
    options->points = td_option_int(given, TD_OPT_POINTS, 1000);
    options->by_time = td_str_is(x, "time");
    options->with_ends = td_option_flag(given, TD_OPT_ENDS, false);
    options->has_worker = td_option_given(given, TD_OPT_WORKER);
    options->worker = (int32_t)td_option_int(given, TD_OPT_WORKER, 0);
    if (x.data && !options->by_time && !td_str_is(x, "step")) {
        return td_fail(err, TD_ERR_INVALID, "option \"x\": expected step or time, got \"%.*s\"",
                       TD_STR_ARG(x));
    }
    TD_TRY(read_series_bound(call, TD_OPT_START, options->by_time, &options->start, err));
    return read_series_bound(call, TD_OPT_STOP, options->by_time, &options->stop, err);
}

td_code td_answer_series(td_call *call, td_error *err)
{
    series_query *self = td_query_new(call, sizeof *self);
    td_entry *entry = NULL;
    if (!self) {
        return td_fail_memory(err);
    }
    TD_TRY(read_series_options(call, &self->options, err));
    TD_TRY(td_call_entry(call, TD_KIND_METRIC, &entry, err));
    if (td_series_check(td_entry_spec(entry), &self->options, self->query.max_size, err) != TD_OK) {
        return td_call_blame(call, err);
    }
    td_standing held = td_entry_standing(entry);
    TD_TRY(td_query_hold(call, &self->query, entry, held.first, held.first + held.size,
                         self->options.points, err));
    self->query.compute = compute_series;
    self->query.pack = td_query_pack_members;
    self->query.cost = td_source_size(self->query.source);
    return td_query_answer(call, &self->query, err);
}
