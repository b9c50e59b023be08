#include "daemon/calls/parameters.h"

#define DEFAULT_PAGE 1000

td_code td_call_blame(const td_call *call, td_error *err)
{
    return td_error_prefix(err, "\"%.*s\"", TD_STR_ARG(call->arguments[0].text));
}

td_code td_call_entry(td_call *call, unsigned kinds, td_entry **entry, td_error *err)
{
    return td_store_get(call->store, call->arguments[0].text, kinds,
                        td_option_text(&call->options, TD_OPT_ID), entry, err);
}

td_code td_call_standing(td_call *call, unsigned kinds, td_entry **entry, td_standing *standing,
                         td_error *err)
{
    TD_TRY(td_call_entry(call, kinds, entry, err));
    *standing = td_entry_standing(*entry);
    return TD_OK;
}

td_code td_call_info(td_call *call, unsigned kinds, td_entry **entry, td_info *info, td_error *err)
{
    TD_TRY(td_call_entry(call, kinds, entry, err));
    td_entry_info(*entry, info);
    return TD_OK;
}

td_code td_call_value(td_call *call, const msgpack_object *object, const td_spec *hint,
                      td_form form, td_value *value, td_error *err)
{
    td_unpacker unpacker = {.arena = call->arena, .limits = call->limits};
    return td_unpack_value(&unpacker, object, hint, form, value, err) == TD_OK
               ? TD_OK
               : td_call_blame(call, err);
}

td_code td_call_member_keys(td_call *call, td_option option, td_member_keys *keys, td_error *err)
{
    const msgpack_object *object = td_option_object(&call->options, option);
    *keys = (td_member_keys){0};
    if (object && td_unpack_member_keys(object, call->arena, keys, err) != TD_OK) {
        return td_option_blame(option, err);
    }
    return TD_OK;
}

static td_code read_bound(td_call *call, td_option option, bool *given, int64_t *bound,
                          td_error *err)
{
    const msgpack_object *object = td_option_object(&call->options, option);
    td_parameter read = {.integer = 0};
    if (object && td_parameter_read(TD_AS_BOUND, object, &read, err) != TD_OK) {
        return td_option_blame(option, err);
    }
    *given = object != NULL;
    *bound = read.integer;
    return TD_OK;
}

td_code td_call_slice(td_call *call, td_slice *slice, td_error *err)
{
    slice->step = td_option_int(&call->options, TD_OPT_STEP, 1);
    if (slice->step == 0) {
        return td_fail(err, TD_ERR_INVALID, "option \"step\": a slice's step cannot be 0");
    }
    TD_TRY(read_bound(call, TD_OPT_START, &slice->has_start, &slice->start, err));
    return read_bound(call, TD_OPT_STOP, &slice->has_stop, &slice->stop, err);
}

td_code td_call_op(td_call *call, td_op *op, td_error *err)
{
    *op = TD_OP_NONE;
    return td_option_given(&call->options, TD_OPT_OP)
               ? td_op_parse(td_option_text(&call->options, TD_OPT_OP), op, err)
               : TD_OK;
}

td_page td_call_page(const td_call *call)
{
    const td_options *options = &call->options;
    return (td_page){.pattern = td_option_text(options, TD_OPT_PATTERN),
                     .after = td_option_text(options, TD_OPT_AFTER),
                     .limit = td_option_int(options, TD_OPT_LIMIT, DEFAULT_PAGE),
                     .sieve = td_rights_sieve(&call->connection->rights)};
}

td_choice td_persist_from(const td_options *options)
{
    if (!td_option_given(options, TD_OPT_PERSIST)) {
        return TD_BY_DEFAULT;
    }
    return td_option_flag(options, TD_OPT_PERSIST, false) ? TD_YES : TD_NO;
}

td_metric_options td_metric_options_from(const td_options *options)
{
    return (td_metric_options){.max_rows = td_option_int(options, TD_OPT_MAX_ROWS, 0),
                               .persist = td_persist_from(options)};
}
