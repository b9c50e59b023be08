/* The public functions for no-wait writes. */
#include "base/clock.h"
#include "client/draft.h"
#include "client/methods.h"
#include "tensor/handle.h"

td_code td_client_call_nowait(td_client *client, const char *method, const td_arg *args,
                              const td_arg *options, td_error *err)
{
    td_draft *draft = NULL;
    TD_TRY(td_draft_of_args(client, method, args, options, NULL, &draft, err));
    return td_draft_post(draft, TD_WAIT, err);
}

static bool is_dense_numeric(const td_value *row)
{
    return row->structure == TD_ARRAY && !td_dtype_is_text(row->array.dtype) &&
           !row->array.split_count && !row->array.layout;
}

static td_code post_row(td_client *client, const char *name, const td_array *row, td_error *err)
{
    TD_TRY(td_row_record_check(row->rank, err));
    td_draft *draft = td_draft_new(client, "append", 0); /* only lends its memory */
    if (!draft) {
        return td_fail_memory(err);
    }
    size_t start = draft->bytes.size;
    td_pack_row_key(&draft->packer, &(td_row_key){.name = td_str_from(name),
                                                  .dtype = row->dtype,
                                                  .rank = row->rank,
                                                  .dims = row->dims,
                                                  .create = true});
    td_code code = td_packer_finish(&draft->packer, err);
    if (code == TD_OK) {
        td_str key = {draft->bytes.data + start, draft->bytes.size - start};
        code = td_client_post_record(client, TD_RECORD_ROW, key, row->data, td_array_data_size(row),
                                     TD_WAIT, err);
    }
    td_draft_cancel(draft);
    return code;
}

td_code td_client_append_nowait(td_client *client, const char *name, const td_tensor *row,
                                const td_arg *options, td_error *err)
{
    if (client && name && row && !options && is_dense_numeric(td_tensor_value(row))) {
        return post_row(client, name, &td_tensor_value(row)->array, err);
    }
    return td_client_call_nowait(client, "append", TD_ARGS(TD_NAME(name), TD_TENSOR(row)), options,
                                 err);
}

td_code td_client_extend_nowait(td_client *client, const char *name, const td_tensor *rows,
                                const td_arg *options, td_error *err)
{
    return td_client_call_nowait(client, "extend", TD_ARGS(TD_NAME(name), TD_TENSOR(rows)), options,
                                 err);
}

td_code td_client_accumulate_nowait(td_client *client, const char *name, const td_tensor *value,
                                    const td_arg *options, td_error *err)
{
    return td_client_call_nowait(client, "accumulate", TD_ARGS(TD_NAME(name), TD_TENSOR(value)),
                                 options, err);
}

/* The time is the call's, however long the write takes to arrive. */
td_code td_client_log_nowait(td_client *client, const char *run, const td_arg *values,
                             const td_arg *options, td_error *err)
{
    const td_arg *args = TD_ARGS(TD_NAME(run), td_map_of(NULL, values));
    const td_arg *now = TD_ARGS(td_float("time", td_unix_time()));
    td_draft *draft = NULL;
    TD_TRY(td_draft_of_args(client, "log", args, options,
                            td_args_find(options, "time") ? NULL : now, &draft, err));
    return td_draft_post(draft, TD_WAIT, err);
}
