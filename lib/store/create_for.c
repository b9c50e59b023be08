#include "store/create_for.h"

#include "query/fold.h"
#include "store/stage.h"

static td_code settle(td_change *change, const td_spec *spec, td_op op, const td_value *value,
                      td_form form, td_rows *rows, td_error *err)
{
    const td_limits *limits = &change->store->config.limits;
    if (!op) {
        return td_conform(value, form, spec, limits, change->arena, rows, err);
    }
    TD_TRY(td_fold_check_spec(spec, op, err));
    return td_fold_conform(value, spec, op, limits, change->arena, rows, err);
}

/* An entry that is only staged cannot have its spec changed, so it is settled first. */
td_code td_prepare_create_for(td_change *change, td_str name, const td_spec *spec,
                              const td_create_options *options, const td_value *value, td_form form,
                              td_entry **entry, td_error *err)
{
    td_rows rows = {0};
    TD_TRY(
        td_prepared(change, name, settle(change, spec, options->op, value, form, &rows, err), err));
    TD_TRY(td_prepare_create(change, name, rows.spec, options, err));
    *entry = change->last->target;
    return TD_OK;
}
