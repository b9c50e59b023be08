/* A range of stored rows: `values` reads one, and `drain` also removes it. */
#include "daemon/calls/parameters.h"
#include "daemon/calls/readable.h"
#include "daemon/methods/flow.h"
#include "daemon/methods/methods.h"
#include "store/loans.h"
#include "store/read.h"

typedef struct values_query {
    td_query query;
    td_stride stride;
    td_repeats repeats;
} values_query;

static td_code compute_stride(td_query *query, td_error *err)
{
    values_query *self = (values_query *)query;
    return td_source_gather_stride(query->source, query->fetch, self->stride, self->repeats,
                                   query->max_size, query->arena, &query->result, err);
}

/* `most` is the largest count. */
static td_code read_repeats(td_call *call, td_repeats *repeats, double *most, td_error *err)
{
    const msgpack_object *object = td_option_object(&call->options, TD_OPT_REPEATS);
    int64_t *counts = NULL;
    if (object &&
        td_unpack_ints(object, call->arena, &counts, &repeats->count, &repeats->for_each, err)) {
        return td_option_blame(TD_OPT_REPEATS, err);
    }
    repeats->counts = counts;
    for (size_t i = 0; counts && i < repeats->count; i++) {
        *most = TD_MAX(*most, (double)counts[i]);
    }
    return TD_OK;
}

static td_code answer_with_fold(td_call *call, td_entry *entry, td_query *query, td_error *err)
{
    static const td_str names[] = {TD_STR_INIT("count"), TD_STR_INIT("value")};
    const td_options *options = &call->options;
    if (options->given_count > (size_t)td_option_given(options, TD_OPT_PLAIN) +
                                   (size_t)td_option_given(options, TD_OPT_COUNTED)) {
        return td_fail(
            err, TD_ERR_INVALID,
            "\"%.*s\" is an accumulator, so values takes no option but plain and counted",
            TD_STR_ARG(query->name));
    }
    TD_TRY(td_entry_fold_result(entry, call->arena, &query->result, err));
    if (td_option_flag(options, TD_OPT_COUNTED, false)) {
        td_value *members = TD_ARENA_NEW(call->arena, td_value, TD_COUNT(names));
        int64_t *count = TD_ARENA_NEW(call->arena, int64_t, 1);
        if (!members || !count) {
            return td_fail_memory(err);
        }
        *count = td_entry_standing(entry).size;
        members[0] = td_value_dense(TD_INT64, 0, NULL, count);
        members[1] = query->result;
        query->result = (td_value){
            .structure = TD_RECORD, .count = TD_COUNT(names), .members = members, .names = names};
    }
    return td_query_answer(call, query, err);
}

td_code td_answer_values(td_call *call, td_error *err)
{
    values_query *self = td_query_new(call, sizeof *self);
    td_readable from;
    td_slice slice;
    double most_repeats = 1;
    if (!self) {
        return td_fail_memory(err);
    }
    TD_TRY(td_call_slice(call, &slice, err));
    TD_TRY(read_repeats(call, &self->repeats, &most_repeats, err));
    TD_TRY(td_call_readable(call, TD_ALL_KINDS, &from, err));
    if (from.held.kind == TD_KIND_ACCUMULATOR) {
        return answer_with_fold(call, from.entry, &self->query, err);
    }
    if (td_option_flag(&call->options, TD_OPT_COUNTED, false)) {
        td_error_set(err, TD_ERR_INVALID, "it is only for an accumulator");
        return td_option_blame(TD_OPT_COUNTED, err);
    }
    td_stride stride = td_slice_resolve(slice, from.held.size);
    int64_t last = stride.count ? stride.first + (stride.count - 1) * stride.step : 0;
    int64_t low = stride.count ? TD_MIN(stride.first, last) : 0,
            high = stride.count ? TD_MAX(stride.first, last) + 1 : 0;
    TD_TRY(
        td_readable_hold(call, &self->query, &from, (td_row_range){low, high}, stride.count, err));
    self->stride = (td_stride){stride.count ? stride.first - low : 0, stride.step, stride.count};
    if (slice.step == 1 && !self->repeats.counts) {
        self->query.load = td_query_load_rows; /* which copies nothing that is in memory */
    } else {
        self->query.compute = compute_stride;
        self->query.cost = td_picking_cost(self->query.source, (double)stride.count * most_repeats);
    }
    return td_query_answer(call, &self->query, err);
}

static int64_t rows_to_drain(const td_call *call, const td_entry *entry)
{
    td_standing held = td_entry_standing(entry);
    int64_t before = TD_MAX(td_option_int(&call->options, TD_OPT_BEFORE, INT64_MAX), held.first);
    int64_t limit = td_option_int(&call->options, TD_OPT_LIMIT, INT64_MAX);
    return TD_MIN(TD_MIN(td_entry_drainable(entry), limit), before - held.first);
}

/* Rows at rest are fetched first, since they must be in the response before they go. */
td_code td_answer_drain(td_call *call, td_error *err)
{
    td_entry *entry = NULL;
    int64_t least = td_option_int(&call->options, TD_OPT_MIN_ROWS, 0);
    TD_TRY(td_consume_in_turn(call, TD_KINDS_WITH_ROWS, least, td_entry_drainable, &entry, err));
    if (call->state == TD_CALL_WAITING) {
        return TD_OK;
    }
    td_query *query = td_query_new(call, sizeof *query);
    td_workspace *workspace = call->server->workspace;
    if (!query) {
        return td_fail_memory(err);
    }
    td_standing held = td_entry_standing(entry);
    int64_t count = rows_to_drain(call, entry);
    TD_TRY(td_query_hold(call, query, entry, held.first, held.first + count, count, err));
    if (td_source_needs_disk(query->source)) {
        query->source = NULL;
        TD_TRY(td_entry_fetch_oldest(entry, count, query->max_size,
                                     td_query_may_share_files(call, query), &workspace->errand,
                                     &query->result, err));
    } else {
        query->load = td_query_load_rows;
    }
    return td_query_answer(call, query, err);
}

td_code td_write_drain(td_call *call, td_error *err)
{
    td_entry *entry = NULL;
    td_standing held;
    TD_TRY(td_call_standing(call, TD_KINDS_WITH_ROWS, &entry, &held, err));
    int64_t count = rows_to_drain(call, entry);
    count += td_entry_confirmed_from(entry, held.first + count);
    return td_prepare_drain(&call->change, entry, count, err);
}
