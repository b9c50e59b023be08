/* Arguments and options that several methods share, as the core's types. */
#ifndef TD_DAEMON_PARAMETERS_H
#define TD_DAEMON_PARAMETERS_H

#include "daemon/calls/call.h"
#include "query/gather.h"

/* Puts the call's first argument, a name, in front of the message. */
td_code td_call_blame(const td_call *call, td_error *err);

/* The entry that the first argument names, which must match the option `id` if that is given. */
td_code td_call_entry(td_call *call, unsigned kinds, td_entry **entry, td_error *err);
td_code td_call_standing(td_call *call, unsigned kinds, td_entry **entry, td_standing *standing,
                         td_error *err);
td_code td_call_info(td_call *call, unsigned kinds, td_entry **entry, td_info *info, td_error *err);

/* `hint` is NULL for a buffer that does not exist yet. */
td_code td_call_value(td_call *call, const msgpack_object *object, const td_spec *hint,
                      td_form form, td_value *value, td_error *err);

/* `field` or `fields`. */
td_code td_call_member_keys(td_call *call, td_option option, td_member_keys *keys, td_error *err);

/* `start`, `stop` and `step`. */
td_code td_call_slice(td_call *call, td_slice *slice, td_error *err);

/* TD_OP_NONE if the option is absent. */
td_code td_call_op(td_call *call, td_op *op, td_error *err);

td_page td_call_page(const td_call *call); /* of the names that its caller may read */
td_choice td_persist_from(const td_options *options);
td_metric_options td_metric_options_from(const td_options *options);

#endif
