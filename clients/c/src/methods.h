/* The ways in which the public functions make a call and give its result. */
#ifndef TD_CLIENT_METHODS_H
#define TD_CLIENT_METHODS_H

#include "client/args.h"

#define TD_NAME(name) td_text(NULL, name)
#define TD_TENSOR(tensor) td_tensor_arg(NULL, tensor)

td_code td_call_for_number(td_client *client, const char *method, const td_arg *args,
                           const td_arg *options, int64_t *number, td_error *err);
td_code td_call_for_bool(td_client *client, const char *method, const td_arg *args,
                         const td_arg *options, bool *value, td_error *err);
td_code td_call_for_tensor(td_client *client, const char *method, const td_arg *args,
                           const td_arg *options, td_tensor **tensor, td_error *err);

#endif
