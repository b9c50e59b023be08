/* rename and rename_run. */
#include "daemon/feeds/order.h"
#include "daemon/methods/methods.h"

static td_code rename_entry(td_call *call, td_error *err)
{
    call->is_audited = true;
    return td_prepare_rename(&call->change, call->arguments[0].text, call->arguments[1].text, err);
}

static td_code rename_run(td_call *call, td_error *err)
{
    call->is_audited = true;
    return td_prepare_rename_run(&call->change, call->arguments[0].text, call->arguments[1].text,
                                 err);
}

td_code td_write_rename(td_call *call, td_error *err)
{
    return td_prepare_after_feeds(call, rename_entry, TD_GO_AHEAD, err);
}

td_code td_write_rename_run(td_call *call, td_error *err)
{
    return td_prepare_after_feeds(call, rename_run, TD_GO_AHEAD, err);
}
