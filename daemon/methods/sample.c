/* Rows, or windows of rows, drawn at random. */
#include <inttypes.h>

#include "base/random.h"
#include "daemon/calls/parameters.h"
#include "daemon/calls/readable.h"
#include "daemon/calls/window.h"
#include "daemon/methods/methods.h"
#include "store/read.h"
#include "store/windows.h"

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
    self->query.cost = td_picking_cost(self->query.source, (double)rows);
    return td_query_answer(call, &self->query, err);
}
