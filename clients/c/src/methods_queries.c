/* The public functions for queries and accumulators. */
#include "client/methods.h"

static td_code make_vector(td_dtype dtype, const void *data, const int64_t *length,
                           td_value *vector, td_error *err)
{
    TD_TRY(*length ? td_require(data, "a vector", err) : TD_OK);
    *vector = td_value_dense(dtype, 1, length, data);
    return td_array_check(&vector->array, err);
}

td_code td_client_gather(td_client *client, const char *name, const int64_t *indices, size_t count,
                         const td_arg *options, td_tensor **rows, td_error *err)
{
    int64_t length = (int64_t)count;
    td_value vector;
    TD_TRY(make_vector(TD_INT64, indices, &length, &vector, err));
    return td_call_for_tensor(client, "gather", TD_ARGS(TD_NAME(name), td_value_arg(&vector)),
                              options, rows, err);
}

td_code td_client_sample(td_client *client, const char *name, int64_t count, const td_arg *options,
                         td_tensor **sample, td_error *err)
{
    return td_call_for_tensor(client, "sample", TD_ARGS(TD_NAME(name), td_int(NULL, count)),
                              options, sample, err);
}

td_code td_client_set_priorities(td_client *client, const char *name, const int64_t *positions,
                                 const double *priorities, size_t count, const td_arg *options,
                                 td_error *err)
{
    int64_t length = (int64_t)count;
    td_value rows, weights;
    TD_TRY(make_vector(TD_INT64, positions, &length, &rows, err));
    TD_TRY(make_vector(TD_FLOAT64, priorities, &length, &weights, err));
    return td_client_call(client, "set_priorities",
                          TD_ARGS(TD_NAME(name), td_value_arg(&rows), td_value_arg(&weights)),
                          options, NULL, err);
}

td_code td_client_priorities(td_client *client, const char *name, const int64_t *positions,
                             size_t count, const td_arg *options, td_tensor **priorities,
                             td_error *err)
{
    int64_t length = (int64_t)count;
    td_value vector;
    TD_TRY(make_vector(TD_INT64, positions, &length, &vector, err));
    return td_call_for_tensor(client, "priorities", TD_ARGS(TD_NAME(name), td_value_arg(&vector)),
                              options, priorities, err);
}

td_code td_client_reduce(td_client *client, const char *name, const char *op, const td_arg *options,
                         td_tensor **result, td_error *err)
{
    return td_call_for_tensor(client, "reduce", TD_ARGS(TD_NAME(name), td_text(NULL, op)), options,
                              result, err);
}

td_code td_client_histogram(td_client *client, const char *name, const td_arg *options,
                            td_tensor **histogram, td_error *err)
{
    return td_call_for_tensor(client, "histogram", TD_ARGS(TD_NAME(name)), options, histogram, err);
}

td_code td_client_tail(td_client *client, const char *name, int64_t position, const td_arg *options,
                       td_reply **reply, td_error *err)
{
    return td_client_call(client, "tail", TD_ARGS(TD_NAME(name), td_int(NULL, position)), options,
                          reply, err);
}

td_code td_client_changes(td_client *client, const td_item *cursor, const td_arg *options,
                          td_reply **reply, td_error *err)
{
    return td_client_call(client, "changes", TD_ARGS(td_item_arg(NULL, cursor)), options, reply,
                          err);
}

td_code td_client_accumulate(td_client *client, const char *name, const td_tensor *value,
                             const td_arg *options, int64_t *count, td_error *err)
{
    return td_call_for_number(client, "accumulate", TD_ARGS(TD_NAME(name), TD_TENSOR(value)),
                              options, count, err);
}

td_code td_client_take(td_client *client, const char *name, const td_arg *options, int64_t *count,
                       td_tensor **value, td_error *err)
{
    td_reply *reply = NULL;
    TD_TRY(td_client_call(client, "take", TD_ARGS(TD_NAME(name)), options, &reply, err));
    const td_item *taken = td_reply_root(reply);
    td_code code = value ? td_reply_tensor(reply, td_item_get(taken, "value"), value, err) : TD_OK;
    if (code == TD_OK && count) {
        *count = td_item_int(td_item_get(taken, "count"));
    }
    td_reply_release(reply);
    return code;
}

td_code td_client_allreduce(td_client *client, const char *name, const td_tensor *value,
                            int64_t parties, const td_arg *options, td_tensor **result,
                            td_error *err)
{
    return td_call_for_tensor(client, "allreduce",
                              TD_ARGS(TD_NAME(name), TD_TENSOR(value), td_int(NULL, parties)),
                              options, result, err);
}

td_code td_client_barrier(td_client *client, const char *name, int64_t parties,
                          const td_arg *options, td_error *err)
{
    return td_call_for_number(client, "barrier", TD_ARGS(TD_NAME(name), td_int(NULL, parties)),
                              options, NULL, err);
}

td_code td_client_broadcast(td_client *client, const char *name, const td_tensor *value,
                            int64_t parties, const td_arg *options, td_tensor **result,
                            td_error *err)
{
    td_arg given = value ? TD_TENSOR(value) : td_nil(NULL);
    return td_call_for_tensor(client, "broadcast",
                              TD_ARGS(TD_NAME(name), given, td_int(NULL, parties)), options, result,
                              err);
}

td_code td_client_allgather(td_client *client, const char *name, const td_tensor *rows,
                            int64_t parties, const td_arg *options, td_tensor **result,
                            td_error *err)
{
    return td_call_for_tensor(client, "allgather",
                              TD_ARGS(TD_NAME(name), TD_TENSOR(rows), td_int(NULL, parties)),
                              options, result, err);
}
