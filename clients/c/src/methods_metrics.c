/* The public functions for metrics. */
#include "client/methods.h"

td_code td_client_log(td_client *client, const char *run, const td_arg *values,
                      const td_arg *options, td_error *err)
{
    return td_client_call(client, "log", TD_ARGS(TD_NAME(run), td_map_of(NULL, values)), options,
                          NULL, err);
}

td_code td_client_log_rows(td_client *client, const char *run, const char *key,
                           const td_tensor *rows, const td_arg *options, int64_t *size,
                           td_error *err)
{
    return td_call_for_number(client, "log_rows",
                              TD_ARGS(TD_NAME(run), td_text(NULL, key), TD_TENSOR(rows)), options,
                              size, err);
}

td_code td_client_series(td_client *client, const char *name, const td_arg *options,
                         td_tensor **series, td_error *err)
{
    return td_call_for_tensor(client, "series", TD_ARGS(TD_NAME(name)), options, series, err);
}

td_code td_client_set_run(td_client *client, const char *run, const td_arg *changes,
                          const td_arg *options, td_reply **attrs, td_error *err)
{
    return td_client_call(client, "set_run", TD_ARGS(TD_NAME(run), td_map_of(NULL, changes)),
                          options, attrs, err);
}

td_code td_client_runs(td_client *client, const td_arg *options, td_reply **runs, td_error *err)
{
    return td_client_call(client, "runs", NULL, options, runs, err);
}

td_code td_client_rewind(td_client *client, const char *run, int64_t step, const td_arg *options,
                         int64_t *removed, td_error *err)
{
    return td_call_for_number(client, "rewind", TD_ARGS(TD_NAME(run), td_int(NULL, step)), options,
                              removed, err);
}

td_code td_client_delete_run(td_client *client, const char *run, const td_arg *options,
                             bool *existed, td_error *err)
{
    return td_call_for_bool(client, "delete_run", TD_ARGS(TD_NAME(run)), options, existed, err);
}

td_code td_client_set_run_ttl(td_client *client, const char *run, double seconds,
                              const td_arg *options, td_error *err)
{
    td_arg ttl = seconds != 0 ? td_float(NULL, seconds) : td_nil(NULL);
    return td_client_call(client, "set_run_ttl", TD_ARGS(TD_NAME(run), ttl), options, NULL, err);
}

td_code td_client_rename_run(td_client *client, const char *run, const char *new_name,
                             const td_arg *options, td_error *err)
{
    return td_client_call(client, "rename_run", TD_ARGS(TD_NAME(run), TD_NAME(new_name)), options,
                          NULL, err);
}
