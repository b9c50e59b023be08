#include <stdlib.h>

#include "base/name.h"
#include "client/args.h"
#include "client/link.h"
#include "tensor/handle.h"

struct td_appender {
    atomic_size_t references;
    td_client *client;
    size_t row_size;
    int rank;
    bool create;
    td_bytes key;    /* of its records */
    td_bytes params; /* of its requests, up to the row's data */
};

static td_code encode(td_appender *appender, const char *name, const td_array *row, td_error *err)
{
    td_packer packer;
    td_packer_start(&packer, &appender->key, TD_UNLIMITED);
    td_pack_row_key(&packer, &(td_row_key){.name = td_str_from(name),
                                           .dtype = row->dtype,
                                           .rank = row->rank,
                                           .dims = row->dims,
                                           .create = appender->create});
    TD_TRY(td_packer_finish(&packer, err));
    td_packer_start(&packer, &appender->params, TD_UNLIMITED);
    td_pack_text(&packer, name);
    td_pack_map(&packer, 3);
    td_pack_text(&packer, "dtype");
    td_pack_text(&packer, td_dtype_name(row->dtype));
    td_pack_text(&packer, "shape");
    td_pack_shape(&packer, &(td_shape){.rank = row->rank, .dims = row->dims}, false);
    td_pack_text(&packer, "data");
    return td_packer_finish(&packer, err);
}

td_code td_appender_new(td_client *client, const char *name, td_dtype dtype, int rank,
                        const int64_t *dims, const td_arg *options, td_appender **appender,
                        td_error *err)
{
    TD_TRY(td_require(client, "the client", err));
    TD_TRY(td_require(appender, "the place for the appender", err));
    TD_TRY(td_name_check(td_str_from(name), err));
    td_value row;
    TD_TRY(td_value_describe_dense(dtype, rank, dims, NULL, &row, err));
    bool create = true;
    TD_TRY(td_args_check_keys(options, (const char *[]){"create", NULL}, err));
    TD_TRY(td_args_bool(options, "create", &create, err));
    td_appender *made = malloc(sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    *made = (td_appender){.references = 1,
                          .client = td_client_retain(client),
                          .row_size = td_array_data_size(&row.array),
                          .rank = rank,
                          .create = create};
    td_code code = encode(made, name, &row.array, err);
    if (code == TD_OK) {
        *appender = made;
    } else {
        td_appender_release(made);
    }
    return code;
}

static td_code check_row(const td_appender *appender, const void *row, td_error *err)
{
    TD_TRY(td_require(appender, "the appender", err));
    return appender->row_size ? td_require(row, "the row", err) : TD_OK;
}

td_code td_appender_append(td_appender *appender, const void *row, int64_t *size, td_error *err)
{
    TD_TRY(check_row(appender, row, err));
    td_draft *draft = td_draft_new(appender->client, "append", appender->create ? 2 : 3);
    if (!draft) {
        return td_fail_memory(err);
    }
    td_packer *packer = td_draft_packer(draft);
    td_pack_raw(packer, appender->params.data, appender->params.size);
    td_draft_pack_data(draft, row, appender->row_size);
    if (!appender->create) {
        td_pack_map(packer, 1);
        td_pack_text(packer, "create");
        td_pack_bool(packer, false);
    }
    return td_draft_call_int(draft, size, err);
}

td_code td_appender_append_nowait(td_appender *appender, const void *row, td_error *err)
{
    TD_TRY(check_row(appender, row, err));
    TD_TRY(td_row_record_check(appender->rank, err));
    td_str key = td_bytes_view(&appender->key);
    return td_client_post_record(appender->client, TD_RECORD_ROW, key, row, appender->row_size,
                                 TD_WAIT, err);
}

td_appender *td_appender_retain(td_appender *appender)
{
    if (appender) {
        atomic_fetch_add(&appender->references, 1);
    }
    return appender;
}

void td_appender_release(td_appender *appender)
{
    if (appender && atomic_fetch_sub(&appender->references, 1) == 1) {
        td_client_release(appender->client);
        td_bytes_free(&appender->key);
        td_bytes_free(&appender->params);
        free(appender);
    }
}
