/* Reads that give stored rows. */
#include <inttypes.h>

#include "base/random.h"
#include "daemon/calls/parameters.h"
#include "daemon/calls/query.h"
#include "daemon/calls/views.h"
#include "daemon/calls/window.h"
#include "daemon/methods/flow.h"
#include "daemon/methods/methods.h"
#include "store/loans.h"
#include "store/read.h"
#include "store/windows.h"

#define COST_PER_ROW 64 /* a row picked at random is a cache miss, however small it is */

typedef struct rows_query {
    td_query query;
    td_stride stride;
    td_repeats repeats;
    int64_t *indices;
    size_t index_count;
} rows_query;

static size_t cost_of_picking(const td_source *source, double count)
{
    double row_size =
        (double)td_source_size(source) / (double)TD_MAX(source->end - source->first, 1);
    return (size_t)TD_MIN(count * (row_size + COST_PER_ROW), 1e18);
}

/* The one that the option `view` names. */
static td_code find_view(td_call *call, td_pinned **view, td_error *err)
{
    int64_t number = td_option_int(&call->options, TD_OPT_VIEW, 0);
    td_str id = td_option_text(&call->options, TD_OPT_ID);
    *view = td_views_find(call->server, number);
    if (!*view || !td_str_equal((*view)->name, call->arguments[0].text)) {
        td_error_set(
            err, TD_ERR_NOT_FOUND,
            "it has no view %" PRId64 "; a view ends when it is unpinned, when its "
            "connection closes, and when writers need its memory and no disk takes its rows",
            number);
        td_error_add_text(err, "option", td_option_name(TD_OPT_VIEW));
        return td_call_blame(call, err);
    }
    if (id.data && !td_str_is(id, (*view)->id)) {
        td_error_set(err, TD_ERR_NOT_FOUND, "the view has the id %s, not %.*s", (*view)->id,
                     TD_STR_ARG(id));
        return td_call_blame(call, err);
    }
    return TD_OK;
}

/* What a read is of: a view, or else the entry as it is. */
typedef struct origin {
    td_entry *entry;
    td_pinned *view;
    td_standing held;
} origin;

static td_code find_origin(td_call *call, unsigned kinds, origin *from, td_error *err)
{
    from->view = NULL;
    if (TD_LIKELY(!td_option_given(&call->options, TD_OPT_VIEW))) {
        return td_call_standing(call, kinds, &from->entry, &from->held, err);
    }
    TD_TRY(find_view(call, &from->view, err));
    const td_source *source = &from->view->hold.source;
    from->entry = NULL;
    from->held = (td_standing){TD_KIND_BUFFER, source->first, source->end - source->first};
    return TD_OK;
}

/* As td_query_hold, with rows counted from the first that is held. */
static td_code hold_rows(td_call *call, td_query *query, const origin *from, td_row_range rows,
                         int64_t picks, td_error *err)
{
    int64_t first = from->held.first + rows.start, end = from->held.first + rows.stop;
    if (!from->view) {
        return td_query_hold(call, query, from->entry, first, end, picks, err);
    }
    td_member_keys fields;
    TD_TRY(td_call_member_keys(call, TD_OPT_FIELDS, &fields, err));
    query->source = td_arena_copy(call->arena, &from->view->hold.source, sizeof(td_source));
    if (!query->source) {
        return td_fail_memory(err);
    }
    call->server->workspace->view = td_pinned_use_begin(from->view);
    TD_TRY(td_source_narrow(query->source, first, end, call->arena, err));
    return td_source_select(query->source, fields, call->arena, err) == TD_OK
               ? TD_OK
               : td_call_blame(call, err);
}

td_code td_answer_pin(td_call *call, td_error *err)
{
    origin from;
    if (call->notification) {
        return td_fail(err, TD_ERR_INVALID,
                       "pin cannot be a notification: its result would be lost");
    }
    TD_TRY(find_origin(call, TD_KINDS_WITH_ROWS, &from, err));
    if (from.entry) {
        TD_TRY(td_views_add(call->connection, from.entry, &from.view, err));
    }
    td_packer *packer = td_call_reply(call);
    td_pack_map(packer, 6);
    td_pack_int(td_pack_key(packer, "view"), from.view->number);
    td_pack_text(td_pack_key(packer, "id"), from.view->id);
    td_pack_spec(td_pack_key(packer, "spec"), from.view->hold.source.spec);
    td_pack_int(td_pack_key(packer, "size"), from.held.size);
    td_pack_int(td_pack_key(packer, "total"), from.held.first + from.held.size);
    td_pack_uint(td_pack_key(packer, "bytes"), from.view->bytes);
    if (td_packer_failed(packer) && from.entry) {
        td_pinned_end(from.view); /* nobody will learn its number */
    }
    return TD_OK;
}

td_code td_answer_unpin(td_call *call, td_error *err)
{
    (void)err;
    td_pinned *view = td_views_find(call->server, call->arguments[0].integer);
    if (view && !td_rights_allow(&call->connection->rights, TD_READ, view->name, false)) {
        view = NULL;
    }
    td_pack_bool(td_call_reply(call), view != NULL);
    if (view) {
        td_pinned_end(view);
    }
    return TD_OK;
}

static td_code compute_stride(td_query *query, td_error *err)
{
    rows_query *self = (rows_query *)query;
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
    rows_query *self = td_query_new(call, sizeof *self);
    origin from;
    td_slice slice;
    double most_repeats = 1;
    if (!self) {
        return td_fail_memory(err);
    }
    TD_TRY(td_call_slice(call, &slice, err));
    TD_TRY(read_repeats(call, &self->repeats, &most_repeats, err));
    TD_TRY(find_origin(call, TD_ALL_KINDS, &from, err));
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
    TD_TRY(hold_rows(call, &self->query, &from, (td_row_range){low, high}, stride.count, err));
    self->stride = (td_stride){stride.count ? stride.first - low : 0, stride.step, stride.count};
    if (slice.step == 1 && !self->repeats.counts) {
        self->query.load = td_query_load_rows; /* which copies nothing that is in memory */
    } else {
        self->query.compute = compute_stride;
        self->query.cost = cost_of_picking(self->query.source, (double)stride.count * most_repeats);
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

static td_code compute_gather(td_query *query, td_error *err)
{
    rows_query *self = (rows_query *)query;
    return td_source_gather(query->source, query->fetch, self->indices, self->index_count,
                            query->max_size, query->arena, &query->result, err);
}

/* Returns the rows that the indices span, so that the newest rows are read without the disk. */
static td_row_range count_from_least(int64_t *indices, size_t count)
{
    td_row_range span = {count ? indices[0] : 0, 0};
    for (size_t i = 0; i < count; i++) {
        span = (td_row_range){TD_MIN(span.start, indices[i]), TD_MAX(span.stop, indices[i] + 1)};
    }
    for (size_t i = 0; i < count; i++) {
        indices[i] -= span.start;
    }
    return span;
}

typedef struct windows_query {
    td_query query;
    td_window_picks picks;
    bool with_mask;
    td_value members[2];

    /* Of a view, which keeps no track of its episodes. */
    td_source viewed;
    td_str episode;
    const int64_t *indices;
    size_t index_count;
} windows_query;

static td_code pick_from_view(windows_query *self, td_error *err)
{
    td_query *query = &self->query;
    td_row_range held = {self->viewed.first, self->viewed.end};
    td_episodes episodes;
    td_code code =
        td_episodes_init(&episodes, query->arena->budget, held.start) ? TD_OK : td_fail_memory(err);
    if (code == TD_OK && self->episode.data) {
        code = td_episodes_read(&episodes, self->viewed, self->episode, query->fetch, query->arena,
                                err);
    }
    if (code == TD_OK) {
        code = td_window_pick(&self->picks, self->episode.data ? &episodes : NULL, held,
                              self->indices, self->index_count, query->max_size, query->arena, err);
    }
    td_episodes_free(&episodes);
    return code;
}

static td_code compute_windows(td_query *query, td_error *err)
{
    static const td_str names[] = {TD_STR_INIT("rows"), TD_STR_INIT("mask")};
    windows_query *self = (windows_query *)query;
    TD_TRY(self->viewed.spec ? pick_from_view(self, err) : TD_OK);
    TD_TRY(td_query_gather_windows(query, &self->picks, &self->members[0], err));
    self->members[1] = td_window_mask(&self->picks);
    td_value both = {
        .structure = TD_RECORD, .count = TD_COUNT(names), .members = self->members, .names = names};
    query->result = self->with_mask ? both : self->members[0];
    return TD_OK;
}

static td_code gather_windows(td_call *call, const origin *from, td_window window,
                              const int64_t *indices, size_t count, td_error *err)
{
    windows_query *self = td_query_new(call, sizeof *self);
    if (!self) {
        return td_fail_memory(err);
    }
    self->picks.window = window;
    self->with_mask = td_option_flag(&call->options, TD_OPT_MASK, false);
    td_row_range span = {0, from->held.size};
    if (from->view) {
        self->viewed = from->view->hold.source;
        self->episode = from->view->episode;
        self->indices = indices;
        self->index_count = count;
    } else {
        TD_TRY(td_call_pick_windows(call, from->entry, indices, count, &self->picks, err));
        span = count_from_least(self->picks.indices, td_window_picks_count(&self->picks));
    }
    TD_TRY(hold_rows(call, &self->query, from, span, (int64_t)td_window_picks_count(&self->picks),
                     err));
    self->query.compute = compute_windows;
    self->query.cost =
        cost_of_picking(self->query.source, (double)count * (double)td_window_length(window)) +
        (self->episode.data ? (size_t)from->held.size * COST_PER_ROW : 0);
    return td_query_answer(call, &self->query, err);
}

td_code td_answer_gather(td_call *call, td_error *err)
{
    rows_query *self = td_query_new(call, sizeof *self);
    origin from;
    td_window window;
    if (!self) {
        return td_fail_memory(err);
    }
    TD_TRY(td_call_window(call, &window, err));
    if (td_unpack_ints(call->arguments[1].object, call->arena, &self->indices, &self->index_count,
                       NULL, err) != TD_OK) {
        return td_error_prefix(err, "gather: indices");
    }
    TD_TRY(find_origin(call, TD_KINDS_WITH_ROWS, &from, err));
    if (td_indices_resolve(self->indices, self->index_count,
                           td_option_flag(&call->options, TD_OPT_ABSOLUTE, false), from.held.first,
                           from.held.size, err) != TD_OK) {
        return td_call_blame(call, err);
    }
    if (window.stop) {
        return gather_windows(call, &from, window, self->indices, self->index_count, err);
    }
    td_row_range span = count_from_least(self->indices, self->index_count);
    TD_TRY(hold_rows(call, &self->query, &from, span, (int64_t)self->index_count, err));
    self->query.compute = compute_gather;
    self->query.cost = cost_of_picking(self->query.source, (double)self->index_count);
    return td_query_answer(call, &self->query, err);
}

typedef struct sample_query {
    td_query query;
    td_sample_options options;
    td_draws draws; /* made on the loop only if they need the priorities or episodes */
    td_window_picks picks;
    td_value members[4];
    char id[TD_ID_SIZE];
} sample_query;

static void pack_sample(td_packer *packer, const td_query *query)
{
    const sample_query *self = (const sample_query *)query;
    td_query_pack_members_and(packer, query, 3);
    td_pack_int(td_pack_key(packer, "size"), query->source->end - query->source->first);
    td_pack_double(td_pack_key(packer, "min_probability"), self->draws.min_probability);
    td_pack_text(td_pack_key(packer, "id"), self->id);
}

static td_code compute_sample(td_query *query, td_error *err)
{
    static const td_str names[] = {TD_STR_INIT("positions"), TD_STR_INIT("probabilities"),
                                   TD_STR_INIT("rows"), TD_STR_INIT("mask")};
    sample_query *self = (sample_query *)query;
    const int64_t *count = &self->options.count;
    bool windowed = self->picks.window.stop;
    if (!self->options.prioritized && !windowed) {
        TD_TRY(td_sample_uniform(query->source->end - query->source->first, &self->options,
                                 query->max_size, query->arena, &self->draws, err));
    }
    TD_TRY(windowed
               ? td_query_gather_windows(query, &self->picks, &self->members[2], err)
               : td_source_gather(query->source, query->fetch, self->draws.indices, (size_t)*count,
                                  query->max_size, query->arena, &self->members[2], err));
    for (int64_t i = 0; i < *count; i++) {
        self->draws.indices[i] += query->source->first;
    }
    self->members[0] = td_value_dense(TD_INT64, 1, count, self->draws.indices);
    self->members[1] = td_value_dense(TD_FLOAT64, 1, count, self->draws.probabilities);
    self->members[3] = td_window_mask(&self->picks);
    query->result = (td_value){.structure = TD_RECORD,
                               .count = TD_COUNT(names) - !windowed,
                               .members = self->members,
                               .names = names};
    return TD_OK;
}

td_code td_answer_sample(td_call *call, td_error *err)
{
    const td_options *given = &call->options;
    sample_query *self = td_query_new(call, sizeof *self);
    td_entry *entry = NULL;
    if (!self) {
        return td_fail_memory(err);
    }
    self->options = (td_sample_options){
        .count = call->arguments[1].integer,
        .replace = td_option_flag(given, TD_OPT_REPLACE, true),
        .prioritized = td_option_flag(given, TD_OPT_PRIORITIZED, false),
        .seed = (uint64_t)td_option_int(given, TD_OPT_SEED,
                                        (int64_t)td_random_next(&call->server->random)),
    };
    if (self->options.count < 0) {
        return td_fail(err, TD_ERR_INVALID, "sample: n: expected 0 or more, got %" PRId64,
                       self->options.count);
    }
    td_standing held;
    TD_TRY(td_call_window(call, &self->picks.window, err));
    TD_TRY(td_call_standing(call, TD_KINDS_WITH_ROWS, &entry, &held, err));
    int64_t rows = self->options.count;
    if (self->picks.window.stop) {
        TD_TRY(td_entry_sample_windows(entry, self->picks.window, &self->options,
                                       self->query.max_size, call->arena, &self->draws, err));
        TD_TRY(td_call_pick_windows(call, entry, self->draws.indices, (size_t)rows, &self->picks,
                                    err));
        rows *= self->picks.dims[1];
    }
    TD_TRY(td_query_hold(call, &self->query, entry, held.first, held.first + held.size, rows, err));
    if (self->options.prioritized && !self->picks.window.stop) {
        TD_TRY(td_entry_sample(entry, &self->options, self->query.max_size, call->arena,
                               &self->draws, err));
    }
    td_entry_id(entry, self->id);
    self->query.compute = compute_sample;
    self->query.pack = pack_sample;
    self->query.cost = cost_of_picking(self->query.source, (double)rows);
    return td_query_answer(call, &self->query, err);
}
