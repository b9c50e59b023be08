/* Rows, or windows of rows, at the indices that the caller gives. */
#include "daemon/calls/parameters.h"
#include "daemon/calls/readable.h"
#include "daemon/calls/window.h"
#include "daemon/methods/methods.h"
#include "store/windows.h"

typedef struct gather_query {
    td_query query;
    int64_t *indices;
    size_t index_count;
} gather_query;

static td_code compute_gather(td_query *query, td_error *err)
{
    gather_query *self = (gather_query *)query;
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

    /* For a view, which has no index of its episodes. */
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

static td_code gather_windows(td_call *call, const td_readable *from, td_window window,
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
    TD_TRY(td_readable_hold(call, &self->query, from, span,
                            (int64_t)td_window_picks_count(&self->picks), err));
    self->query.compute = compute_windows;
    self->query.cost =
        td_picking_cost(self->query.source, (double)count * (double)td_window_length(window)) +
        (self->episode.data ? (size_t)from->held.size * TD_COST_PER_PICK : 0);
    return td_query_answer(call, &self->query, err);
}

td_code td_answer_gather(td_call *call, td_error *err)
{
    gather_query *self = td_query_new(call, sizeof *self);
    td_readable from;
    td_window window;
    if (!self) {
        return td_fail_memory(err);
    }
    TD_TRY(td_call_window(call, &window, err));
    if (td_unpack_ints(call->arguments[1].object, call->arena, &self->indices, &self->index_count,
                       NULL, err) != TD_OK) {
        return td_error_prefix(err, "gather: indices");
    }
    TD_TRY(td_call_readable(call, TD_KINDS_WITH_ROWS, &from, err));
    if (td_indices_resolve(self->indices, self->index_count,
                           td_option_flag(&call->options, TD_OPT_ABSOLUTE, false), from.held.first,
                           from.held.size, err) != TD_OK) {
        return td_call_blame(call, err);
    }
    if (window.stop) {
        return gather_windows(call, &from, window, self->indices, self->index_count, err);
    }
    td_row_range span = count_from_least(self->indices, self->index_count);
    TD_TRY(td_readable_hold(call, &self->query, &from, span, (int64_t)self->index_count, err));
    self->query.compute = compute_gather;
    self->query.cost = td_picking_cost(self->query.source, (double)self->index_count);
    return td_query_answer(call, &self->query, err);
}
