/* Metrics and runs. */
#include "base/name.h"
#include "daemon/calls/attrs.h"
#include "daemon/calls/parameters.h"
#include "daemon/feeds/order.h"
#include "daemon/filter/choose.h"
#include "daemon/methods/life.h"
#include "daemon/methods/methods.h"
#include "query/series.h"
#include "store/runs.h"

td_code td_write_log_rows(td_call *call, td_error *err)
{
    td_str run = call->arguments[0].text, key = call->arguments[1].text;
    td_metric_options options = td_metric_options_from(&call->options);
    td_value rows;
    TD_TRY(
        td_call_attrs(call, td_option_object(&call->options, TD_OPT_ATTRS), &options.attrs, err));
    TD_TRY(td_call_value(call, call->arguments[2].object,
                         td_store_metric_spec(call->store, run, key), TD_MANY_ROWS, &rows, err));
    return td_prepare_log_rows(&call->change, run, key, &rows, &options, err);
}

td_code td_write_set_run(td_call *call, td_error *err)
{
    td_attrs update;
    TD_TRY(td_call_attrs(call, call->arguments[1].object, &update, err));
    td_attrs held = {0};
    td_error is_new;
    if (td_store_run_attrs(call->store, call->arguments[0].text, &held, &is_new) == TD_OK &&
        !td_option_flag(&call->options, TD_OPT_EXIST_OK, true)) {
        td_error_set(err, TD_ERR_EXISTS, "there is such a run already");
        return td_call_blame(call, err);
    }
    TD_TRY(td_call_reserve_answer(call, held, err));
    td_run_report report;
    TD_TRY(td_call_report(call, &report, err));
    TD_TRY(td_prepare_set_run(&call->change, call->arguments[0].text, update, err));
    return td_prepare_report(&call->change, call->arguments[0].text, &report, err);
}

td_code td_answer_run_attrs(td_call *call, td_error *err)
{
    td_attrs attrs;
    TD_TRY(td_store_run_attrs(call->store, call->arguments[0].text, &attrs, err));
    td_pack_attrs(td_call_reply(call), attrs);
    return TD_OK;
}

static td_code rewind_run(td_call *call, td_error *err)
{
    int32_t worker = (int32_t)td_option_int(&call->options, TD_OPT_WORKER, 0);
    double time = td_option_number(&call->options, TD_OPT_TIME, 0);
    double until = td_option_number(&call->options, TD_OPT_UNTIL, 0);
    td_rewind_scope scope = {td_option_given(&call->options, TD_OPT_TIME) ? &time : NULL,
                             td_option_given(&call->options, TD_OPT_UNTIL) ? &until : NULL,
                             td_option_text(&call->options, TD_OPT_KEY)};
    TD_TRY(td_prepare_rewind(&call->change, call->arguments[0].text, call->arguments[1].integer,
                             td_option_given(&call->options, TD_OPT_WORKER) ? &worker : NULL,
                             &scope, err));
    call->is_audited = call->change.outcome > 0;
    return TD_OK;
}

/* A resume must not overtake the last rows of the job that died, or they would outlive it. */
td_code td_write_rewind(td_call *call, td_error *err)
{
    return td_prepare_after_feeds(call, rewind_run, TD_STAY_BEHIND, err);
}

static td_code delete_run(td_call *call, td_error *err)
{
    if (!td_call_spares(call, true)) {
        TD_TRY(td_prepare_delete_run(&call->change, call->arguments[0].text, err));
    }
    call->is_audited = call->change.outcome > 0;
    return TD_OK;
}

/* It goes ahead, since it is how room is made on a full disk. */
td_code td_write_delete_run(td_call *call, td_error *err)
{
    return td_prepare_after_feeds(call, delete_run, TD_GO_AHEAD, err);
}

static void pack_number_if(td_packer *packer, bool applies, double number)
{
    if (applies) {
        td_pack_double(packer, number);
    } else {
        td_pack_nil(packer);
    }
}

static void pack_step_if(td_packer *packer, bool applies, int64_t step)
{
    if (applies) {
        td_pack_int(packer, step);
    } else {
        td_pack_nil(packer);
    }
}

static void pack_summary(td_packer *packer, const td_metric_summary *metric)
{
    td_step_mean last = metric->last_mean, low = metric->means.low, high = metric->means.high;
    td_pack_map(packer, 11);
    td_pack_int(td_pack_key(packer, "count"), metric->count);
    pack_step_if(td_pack_key(packer, "step"), metric->count > 0, metric->step);
    pack_number_if(td_pack_key(packer, "last"), metric->has_last, metric->last);
    pack_number_if(td_pack_key(packer, "min"), metric->has_extremes, metric->min);
    pack_number_if(td_pack_key(packer, "max"), metric->has_extremes, metric->max);
    pack_number_if(td_pack_key(packer, "last_mean"), metric->has_last_mean, last.mean);
    pack_step_if(td_pack_key(packer, "last_step"), metric->has_last_mean, last.step);
    pack_number_if(td_pack_key(packer, "min_mean"), metric->has_means, low.mean);
    pack_step_if(td_pack_key(packer, "min_step"), metric->has_means, low.step);
    pack_number_if(td_pack_key(packer, "max_mean"), metric->has_means, high.mean);
    pack_step_if(td_pack_key(packer, "max_step"), metric->has_means, high.step);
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

static td_code answer_columns(td_call *call, td_fields columns, const td_run_info *runs,
                              size_t count, td_error *err)
{
    msgpack_object *cells = NULL;
    TD_TRY(td_fields_read(call->store, runs, count, columns, call->arena, &cells, err));
    td_packer *packer = td_call_reply(call);
    td_pack_array(packer, count);
    for (size_t i = 0; i < count; i++) {
        td_pack_map(packer, 2);
        td_pack_str(td_pack_key(packer, "name"), runs[i].name);
        td_pack_map(td_pack_key(packer, "columns"), columns.count);
        for (size_t k = 0; k < columns.count; k++) {
            td_pack_str(packer, columns.items[k].label);
            td_pack_object(packer, cells++);
        }
    }
    return TD_OK;
}

static td_code read_fields(td_call *call, td_option option, td_fields *fields, td_error *err)
{
    td_code code = td_fields_parse(td_option_text(&call->options, option), option == TD_OPT_ORDER,
                                   call->arena, fields, err);
    return code == TD_OK ? TD_OK : td_option_blame(option, err);
}

td_code td_answer_runs(td_call *call, td_error *err)
{
    td_run_choice choice = {.page = td_call_page(call)};
    td_fields columns;
    if (td_terms_parse(td_option_text(&call->options, TD_OPT_WHERE), call->arena, &choice.where,
                       err) != TD_OK) {
        return td_option_blame(TD_OPT_WHERE, err);
    }
    TD_TRY(read_fields(call, TD_OPT_ORDER, &choice.order, err));
    TD_TRY(read_fields(call, TD_OPT_COLUMNS, &columns, err));
    td_run_info *runs = NULL;
    size_t count = 0;
    TD_TRY(td_choose_runs(call->store, &choice, call->arena, &runs, &count, err));
    if (td_option_given(&call->options, TD_OPT_COLUMNS)) {
        return answer_columns(call, columns, runs, count, err);
    }
    TD_TRY(td_store_add_metrics(call->store, runs, count, call->arena, err));
    td_packer *packer = td_call_reply(call);
    td_pack_array(packer, count);
    for (size_t i = 0; i < count; i++) {
        pack_run(packer, &runs[i]);
    }
    return TD_OK;
}
