/* The public functions for buffers. */
#include "client/methods.h"

td_code td_client_create(td_client *client, const char *name, const td_row_spec *spec,
                         const td_arg *options, td_reply **info, td_error *err)
{
    td_arg row = spec ? td_spec_arg(NULL, spec) : td_map_of(NULL, NULL);
    return td_client_call(client, "create", TD_ARGS(TD_NAME(name), row), options, info, err);
}

td_code td_client_append(td_client *client, const char *name, const td_tensor *row,
                         const td_arg *options, int64_t *size, td_error *err)
{
    return td_call_for_number(client, "append", TD_ARGS(TD_NAME(name), TD_TENSOR(row)), options,
                              size, err);
}

td_code td_client_extend(td_client *client, const char *name, const td_tensor *rows,
                         const td_arg *options, int64_t *size, td_error *err)
{
    return td_call_for_number(client, "extend", TD_ARGS(TD_NAME(name), TD_TENSOR(rows)), options,
                              size, err);
}

td_code td_client_values(td_client *client, const char *name, const td_arg *options,
                         td_tensor **rows, td_error *err)
{
    return td_call_for_tensor(client, "values", TD_ARGS(TD_NAME(name)), options, rows, err);
}

td_code td_client_pin(td_client *client, const char *name, const td_arg *options, td_reply **view,
                      td_error *err)
{
    TD_TRY(td_require(view, "the place for the view", err));
    return td_client_call(client, "pin", TD_ARGS(TD_NAME(name)), options, view, err);
}

td_code td_client_unpin(td_client *client, int64_t view, const td_arg *options, bool *existed,
                        td_error *err)
{
    return td_call_for_bool(client, "unpin", TD_ARGS(td_int(NULL, view)), options, existed, err);
}

td_code td_client_shape(td_client *client, const char *name, const td_arg *options,
                        td_reply **shape, td_error *err)
{
    return td_client_call(client, "shape", TD_ARGS(TD_NAME(name)), options, shape, err);
}

td_code td_client_set_shape(td_client *client, const char *name, int rank, const int64_t *dims,
                            const td_arg *options, td_reply **shape, td_error *err)
{
    if (rank < TD_UNKNOWN_RANK || rank > TD_RANK_CEILING) {
        return td_fail(err, TD_ERR_INVALID, "a rank must be from 0 to %d, got %d", TD_RANK_CEILING,
                       rank);
    }
    TD_TRY(rank > 0 ? td_require(dims, "dims", err) : TD_OK);
    td_arg lengths[TD_RANK_CEILING + 1] = {0};
    for (int i = 0; i < rank; i++) {
        lengths[i] = td_int(NULL, dims[i]);
    }
    td_arg row_shape = rank == TD_UNKNOWN_RANK ? td_nil(NULL) : td_list_of(NULL, lengths);
    return td_client_call(client, "set_shape", TD_ARGS(TD_NAME(name), row_shape), options, shape,
                          err);
}

td_code td_client_info(td_client *client, const char *name, const td_arg *options, td_reply **info,
                       td_error *err)
{
    return td_client_call(client, "info", TD_ARGS(TD_NAME(name)), options, info, err);
}

td_code td_client_set_attrs(td_client *client, const char *name, const td_arg *changes,
                            const td_arg *options, td_reply **attrs, td_error *err)
{
    return td_client_call(client, "set_attrs", TD_ARGS(TD_NAME(name), td_map_of(NULL, changes)),
                          options, attrs, err);
}

td_code td_client_set_max_rows(td_client *client, const char *name, int64_t max_rows,
                               const td_arg *options, int64_t *removed, td_error *err)
{
    td_arg cap = max_rows ? td_int(NULL, max_rows) : td_nil(NULL);
    return td_call_for_number(client, "set_max_rows", TD_ARGS(TD_NAME(name), cap), options, removed,
                              err);
}

td_code td_client_set_ttl(td_client *client, const char *name, double seconds,
                          const td_arg *options, td_error *err)
{
    td_arg ttl = seconds != 0 ? td_float(NULL, seconds) : td_nil(NULL);
    return td_client_call(client, "set_ttl", TD_ARGS(TD_NAME(name), ttl), options, NULL, err);
}

td_code td_client_list(td_client *client, const td_arg *options, td_reply **infos, td_error *err)
{
    return td_client_call(client, "list", NULL, options, infos, err);
}

td_code td_client_drain(td_client *client, const char *name, const td_arg *options,
                        td_tensor **rows, td_error *err)
{
    return td_call_for_tensor(client, "drain", TD_ARGS(TD_NAME(name)), options, rows, err);
}

td_code td_client_claim(td_client *client, const char *name, const td_arg *options, int64_t *claim,
                        td_reply **reply, td_error *err)
{
    TD_TRY(td_require(claim, "the place for the claim", err));
    TD_TRY(td_require(reply, "the place for the reply", err));
    TD_TRY(td_client_call(client, "claim", TD_ARGS(TD_NAME(name)), options, reply, err));
    *claim = td_reply_claim(*reply);
    return TD_OK;
}

td_code td_client_confirm(td_client *client, const char *name, int64_t claim, const td_arg *options,
                          int64_t *count, td_error *err)
{
    return td_call_for_number(client, "confirm", TD_ARGS(TD_NAME(name), td_int(NULL, claim)),
                              options, count, err);
}

td_code td_client_unclaim(td_client *client, const char *name, int64_t claim, const td_arg *options,
                          bool *was_open, td_error *err)
{
    return td_call_for_bool(client, "unclaim", TD_ARGS(TD_NAME(name), td_int(NULL, claim)), options,
                            was_open, err);
}

td_code td_client_delete(td_client *client, const char *name, const td_arg *options, bool *existed,
                         td_error *err)
{
    return td_call_for_bool(client, "delete", TD_ARGS(TD_NAME(name)), options, existed, err);
}

td_code td_client_rename(td_client *client, const char *name, const char *new_name,
                         const td_arg *options, td_error *err)
{
    return td_client_call(client, "rename", TD_ARGS(TD_NAME(name), TD_NAME(new_name)), options,
                          NULL, err);
}
