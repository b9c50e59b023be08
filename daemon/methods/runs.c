/* The method `runs`. With an order, its first steps rank all the runs that pass, and the later ones
 * describe the best of those that are still there. */
#include "store/runs.h"

#include "daemon/calls/attrs.h"
#include "daemon/calls/parameters.h"
#include "daemon/filter/fields.h"
#include "daemon/methods/life.h"
#include "daemon/methods/listing.h"
#include "daemon/methods/methods.h"
#include "store/errand.h"

/* A term, a field and a metric's summary each cost 1. */
#define COST_OF_A_STEP 2048
#define COST_OF_TAKING 4 /* the next run from the ranking */

static void pack_summary(td_packer *packer, const td_metric_summary *metric)
{
    td_step_mean last = metric->last_mean, low = metric->means.low, high = metric->means.high;
    td_pack_map(packer, 11);
    td_pack_int(td_pack_key(packer, "count"), metric->count);
    td_pack_int_if(td_pack_key(packer, "step"), metric->count > 0, metric->step);
    td_pack_double_if(td_pack_key(packer, "last"), metric->has_last, metric->last);
    td_pack_double_if(td_pack_key(packer, "min"), metric->has_extremes, metric->min);
    td_pack_double_if(td_pack_key(packer, "max"), metric->has_extremes, metric->max);
    td_pack_double_if(td_pack_key(packer, "last_mean"), metric->has_last_mean, last.mean);
    td_pack_int_if(td_pack_key(packer, "last_step"), metric->has_last_mean, last.step);
    td_pack_double_if(td_pack_key(packer, "min_mean"), metric->has_means, low.mean);
    td_pack_int_if(td_pack_key(packer, "min_step"), metric->has_means, low.step);
    td_pack_double_if(td_pack_key(packer, "max_mean"), metric->has_means, high.mean);
    td_pack_int_if(td_pack_key(packer, "max_step"), metric->has_means, high.step);
}

static void pack_run(td_packer *packer, const td_run_info *run)
{
    td_pack_map(packer, 5 + TD_RUN_LIFE_KEYS + (run->ttl > 0));
    td_pack_str(td_pack_key(packer, "name"), run->name);
    td_pack_attrs(td_pack_key(packer, "attrs"), run->attrs);
    td_pack_double(td_pack_key(packer, "created"), run->created);
    td_pack_double(td_pack_key(packer, "updated"), run->updated);
    if (run->ttl > 0) {
        td_pack_double(td_pack_key(packer, "ttl"), run->ttl);
    }
    td_pack_run_life(packer, run->life);
    td_pack_map(td_pack_key(packer, "metrics"), run->metric_count);
    for (size_t i = 0; i < run->metric_count; i++) {
        td_pack_str(packer, run->metrics[i].key);
        pack_summary(packer, &run->metrics[i]);
    }
}

static void pack_columns(td_packer *packer, td_str name, td_fields columns,
                         const msgpack_object *cells)
{
    td_pack_map(packer, 2);
    td_pack_str(td_pack_key(packer, "name"), name);
    td_pack_map(td_pack_key(packer, "columns"), columns.count);
    for (size_t i = 0; i < columns.count; i++) {
        td_pack_str(packer, columns.items[i].label);
        td_pack_object(packer, &cells[i]);
    }
}

/* After a postponement a step goes on, so that its errands are asked for at once, but it keeps
 * nothing more, and the next starts from that run. */
typedef struct step {
    td_call *call;
    td_listing *listing;
    td_terms where;
    td_fields order, columns;
    td_arena values; /* of one run */
    size_t cost;
    int64_t room;
    bool is_postponed;
} step;

typedef td_code run_action(step *self, td_run_info *run, td_error *err);

static td_code describe(step *self, td_run_info *run, td_error *err)
{
    td_call *call = self->call;
    bool by_columns = td_option_given(&call->options, TD_OPT_COLUMNS);
    msgpack_object *cells = NULL;
    td_code code = by_columns
                       ? td_fields_read(call->store, run, self->columns, &self->values, &cells, err)
                       : td_store_add_metrics(call->store, run, 1, &self->values, err);
    self->cost += 1 + self->columns.count + run->metric_count;
    self->room--;
    if (code != TD_OK || self->is_postponed) {
        return code;
    }
    td_packer *packer = td_listing_begin_items(self->listing, call);
    if (by_columns) {
        pack_columns(packer, run->name, self->columns, cells);
    } else {
        pack_run(packer, run);
    }
    return td_listing_end_items(self->listing, call, 1, err);
}

static td_code rank(step *self, td_run_info *run, td_error *err)
{
    msgpack_object *values = NULL;
    self->cost += 1 + self->order.count;
    TD_TRY(td_fields_read(self->call->store, run, self->order, &self->values, &values, err));
    return self->is_postponed ||
                   td_ranking_add(&self->listing->ranking, self->order, run->name, values)
               ? TD_OK
               : td_fail_memory(err);
}

static td_code act_if_wanted(step *self, td_run_info *run, run_action *act, td_error *err)
{
    bool passes = false;
    td_arena_reset(&self->values);
    self->cost += self->where.count;
    td_code code = td_terms_test(self->call->store, run, self->where, &self->values, &passes, err);
    code = code == TD_OK && passes ? act(self, run, err) : code;
    self->is_postponed |= code == TD_POSTPONED;
    return td_unless_postponed(code);
}

static bool may_go_on(const step *self)
{
    return self->cost < COST_OF_A_STEP && self->room > 0;
}

static td_code go_by_name(step *self, run_action *act, td_error *err)
{
    td_call *call = self->call;
    td_listing *listing = self->listing;
    td_reach reach;
    bool takes_all = self->where.count == 0 && self->order.count == 0;
    int64_t most = takes_all ? self->room : COST_OF_A_STEP / (int64_t)(self->where.count + 1);
    td_page page = td_listing_next(listing, call, most, &reach);
    if (self->order.count > 0 && listing->place_size == 0) {
        page.after = (td_str){0}; /* that is a place in the order */
    }
    td_run_info *runs = NULL;
    size_t count = 0, done = 0;
    TD_TRY(td_store_runs(call->store, &page, call->arena, &runs, &count, err));
    for (; done < count && may_go_on(self); done++) {
        TD_TRY(act_if_wanted(self, &runs[done], act, err));
        if (!self->is_postponed) {
            td_listing_pass(listing, runs[done].name);
        }
    }
    if (done == count && !self->is_postponed) {
        td_listing_pass(listing, reach.stopped_at);
    }
    return TD_OK;
}

static bool find_run(const td_call *call, td_str name, td_run_info *run)
{
    td_error missing;
    return td_sieve_passes(td_call_page(call).sieve, name, true) &&
           td_store_run(call->store, name, run, &missing) == TD_OK;
}

static td_code go_by_rank(step *self, td_error *err)
{
    td_ranking *ranking = &self->listing->ranking;
    for (size_t place = ranking->taken; may_go_on(self); place++) {
        td_str name = td_ranking_at(ranking, self->order, place);
        td_run_info run;
        if (!name.data) {
            break;
        }
        self->cost += COST_OF_TAKING;
        if (find_run(self->call, name, &run)) {
            TD_TRY(act_if_wanted(self, &run, describe, err));
        }
        ranking->taken += !self->is_postponed;
    }
    return TD_OK;
}

static td_code start_after(step *self, td_str name, td_error *err)
{
    td_run_info run;
    msgpack_object *values = NULL;
    if (!find_run(self->call, name, &run)) {
        return td_fail(err, TD_ERR_NOT_FOUND,
                       "with an order, `after` must name a run: \"%.*s\": there is no such run",
                       TD_STR_ARG(name));
    }
    TD_TRY(td_fields_read(self->call->store, &run, self->order, &self->values, &values, err));
    return td_ranking_start_after(&self->listing->ranking, self->order, name, values)
               ? TD_OK
               : td_fail_memory(err);
}

static td_code take_step(step *self, bool *has_more, td_error *err)
{
    td_listing *listing = self->listing;
    td_ranking *ranking = &listing->ranking;
    bool is_ordered = self->order.count > 0;
    td_str after = td_call_page(self->call).after;
    if (is_ordered && after.size > 0 && !ranking->after) {
        TD_TRY(start_after(self, after, err));
    }
    if (!listing->has_seen_all) {
        TD_TRY(go_by_name(self, is_ordered ? rank : describe, err));
    }
    if (listing->has_seen_all) {
        TD_TRY(go_by_rank(self, err));
    }
    *has_more = !listing->has_seen_all || td_ranking_at(ranking, self->order, ranking->taken).data;
    return td_if_postponed(self->call->store, err);
}

static td_code read_fields(td_call *call, td_option option, td_fields *fields, td_error *err)
{
    td_code code = td_fields_parse(td_option_text(&call->options, option), option == TD_OPT_ORDER,
                                   call->arena, fields, err);
    return code == TD_OK ? TD_OK : td_option_blame(option, err);
}

td_code td_answer_runs(td_call *call, td_error *err)
{
    step self = {.call = call, .values.budget = call->arena->budget};
    if (td_terms_parse(td_option_text(&call->options, TD_OPT_WHERE), call->arena, &self.where,
                       err) != TD_OK) {
        return td_option_blame(TD_OPT_WHERE, err);
    }
    TD_TRY(read_fields(call, TD_OPT_ORDER, &self.order, err));
    TD_TRY(read_fields(call, TD_OPT_COLUMNS, &self.columns, err));
    if (!(self.listing = td_listing_of(call))) {
        return td_fail_memory(err);
    }
    self.room = td_listing_room(self.listing, call);
    bool has_more = false;
    td_code code = take_step(&self, &has_more, err);
    td_arena_free(&self.values);
    return code == TD_OK ? td_listing_end_step(self.listing, call, has_more, err) : code;
}
