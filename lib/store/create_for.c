#include "store/create_for.h"

#include "store/stage.h"

/* An entry that is only staged cannot have its spec changed, so it is settled first. */
td_code td_prepare_create_for(td_change *change, td_str name, const td_spec *spec,
                              const td_create_options *options, const td_value *value, td_form form,
                              td_entry **entry, td_error *err)
{
    td_rows rows = {0};
    td_code code =
        td_conform(value, form, spec, &change->store->config.limits, change->arena, &rows, err);
    code = code == TD_OK ? td_stage_definition(change, name, rows.spec, options, entry, err) : code;
    return td_prepared(change, name, code, err);
}
