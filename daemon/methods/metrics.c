/* Metrics and runs. */
#include "base/name.h"
#include "daemon/calls/attrs.h"
#include "daemon/calls/deleting.h"
#include "daemon/calls/parameters.h"
#include "daemon/feeds/order.h"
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
    td_str run = call->arguments[0].text;
    if (!td_call_spares(call, true)) { /* only a response can tell when the steps have ended */
        TD_TRY(call->notification ? td_prepare_delete_run(&call->change, run, err)
                                  : td_deleting_prepare(call->server, &call->change, run, err));
    }
    call->is_audited = call->change.outcome > 0;
    return TD_OK;
}

/* It goes ahead, since it is how room is made on a full disk. */
td_code td_write_delete_run(td_call *call, td_error *err)
{
    return td_prepare_after_feeds(call, delete_run, TD_GO_AHEAD, err);
}

td_code td_answer_delete_run(td_call *call, td_error *err)
{
    td_deleting_go_on(call->server, call->connection);
    return td_answer_existed(call, err);
}
