#include "client/args.h"

#include "client/client.h"
#include "tensor/handle.h"

static td_code pack(td_packer *packer, const td_arg *arg, int depth, td_error *err);

static td_code pack_all(td_packer *packer, const td_arg *args, bool keyed, int depth, td_error *err)
{
    if (depth > TD_NESTING_MAX) { /* as a list that holds itself would be */
        return td_fail(err, TD_ERR_LIMIT, "arguments nest more than %d deep", TD_NESTING_MAX);
    }
    for (; args && args->kind != TD_IS_END; args++) {
        if (keyed) {
            TD_TRY(td_require(args->key, "a key in a map", err));
            td_pack_text(packer, args->key);
        }
        TD_TRY(pack(packer, args, depth, err));
    }
    return TD_OK;
}

static td_code pack(td_packer *packer, const td_arg *arg, int depth, td_error *err)
{
    const void *pointer = arg->as.pointer;
    switch ((int)arg->kind) {
    case TD_IS_NIL:
        td_pack_nil(packer);
        break;
    case TD_IS_BOOL:
        td_pack_bool(packer, arg->as.bits);
        break;
    case TD_IS_INT:
        td_pack_int(packer, (int64_t)arg->as.bits);
        break;
    case TD_IS_UINT:
        td_pack_uint(packer, arg->as.bits);
        break;
    case TD_IS_FLOAT:
        td_pack_double(packer, arg->as.number);
        break;
    case TD_IS_TEXT:
        td_pack_str(packer, (td_str){pointer, arg->size});
        break;
    case TD_IS_BYTES:
        TD_TRY(arg->size ? td_require(pointer, "the data of td_binary", err) : TD_OK);
        if (!packer->pack_data || !packer->pack_data(packer, pointer, arg->size)) {
            td_pack_bin(packer, pointer, arg->size);
        }
        break;
    case TD_IS_LIST:
    case TD_IS_MAP:
        (arg->kind == TD_IS_MAP ? td_pack_map : td_pack_array)(packer, td_args_count(pointer));
        return pack_all(packer, pointer, arg->kind == TD_IS_MAP, depth + 1, err);
    case TD_IS_TENSOR:
    case TD_IS_VALUE:
        td_pack_value(packer, arg->kind == TD_IS_TENSOR ? td_tensor_value(pointer) : pointer,
                      false);
        break;
    case TD_IS_SPEC:
        td_pack_spec(packer, td_row_spec_view(pointer));
        break;
    case TD_IS_ITEM:
        td_pack_object(packer, td_object_of(pointer));
        break;
    default:
        return td_fail(err, TD_ERR_INVALID, "no argument is of the kind %d", (int)arg->kind);
    }
    return TD_OK;
}

td_code td_pack_entries(td_packer *packer, const td_arg *entries, td_error *err)
{
    return pack_all(packer, entries, true, 1, err);
}

td_code td_draft_of_args(td_client *client, const char *method, const td_arg *args,
                         const td_arg *options, const td_arg *extra, td_draft **draft,
                         td_error *err)
{
    TD_TRY(td_require(client, "the client", err));
    TD_TRY(td_require(method, "the method", err));
    size_t option_count = td_args_count(options) + td_args_count(extra);
    td_draft *made = td_draft_new(client, method, td_args_count(args) + (option_count > 0));
    if (!made) {
        return td_fail_memory(err);
    }
    td_packer *packer = td_draft_packer(made);
    td_code code = pack_all(packer, args, false, 1, err);
    if (code == TD_OK && option_count > 0) {
        td_pack_map(packer, option_count);
        code = td_pack_entries(packer, options, err);
        code = code == TD_OK ? td_pack_entries(packer, extra, err) : code;
    }
    if (code == TD_OK) {
        *draft = made;
    } else {
        td_draft_cancel(made);
    }
    return code;
}
