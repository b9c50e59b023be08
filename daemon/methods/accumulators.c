#include "daemon/calls/definition.h"
#include "daemon/calls/parameters.h"
#include "daemon/calls/query.h"
#include "daemon/calls/watches.h"
#include "daemon/methods/methods.h"
#include "query/scatter.h"
#include "store/read.h"

static td_code read_indices(td_call *call, td_value *indices, td_error *err)
{
    td_unpacker unpacker = {.arena = call->arena, .limits = call->limits};
    const msgpack_object *object = td_option_object(&call->options, TD_OPT_INDICES);
    return td_unpack_value(&unpacker, object, NULL, TD_ONE_ROW, indices, err) == TD_OK
               ? TD_OK
               : td_option_blame(TD_OPT_INDICES, err);
}

/* Only a contribution to every place has the shape that the spec says. */
static td_code read_contribution(td_call *call, const td_entry *entry,
                                 const td_accumulate_options *options, td_value *value,
                                 td_error *err)
{
    const td_spec *hint = entry ? td_entry_spec(entry) : options->spec;
    if (td_accumulate_op(entry, options) == TD_OP_QUANTILES) {
        hint = NULL;
    } else if (hint && options->indices && !(hint = td_scatter_hint(hint, call->arena))) {
        return td_fail_memory(err);
    }
    return td_call_value(call, call->arguments[1].object, hint, TD_ONE_ROW, value, err);
}

td_code td_write_accumulate(td_call *call, td_error *err)
{
    td_str name = call->arguments[0].text;
    td_entry *entry = td_store_find(call->store, name);
    td_accumulate_options options = {
        .has_weight = td_option_given(&call->options, TD_OPT_WEIGHT),
        .weight = td_option_number(&call->options, TD_OPT_WEIGHT, 1),
    };
    td_value value, indices;
    td_creation creation;
    TD_TRY(td_call_op(call, &options.op, err));
    TD_TRY(td_call_creation(call, entry, &creation, err));
    if (!entry && !creation.allowed) {
        return td_call_entry(call, TD_KIND_ACCUMULATOR, &entry, err);
    }
    options.spec = creation.spec;
    options.create = &creation.options;
    if (td_option_given(&call->options, TD_OPT_INDICES)) {
        TD_TRY(read_indices(call, &indices, err));
        options.indices = &indices;
    }
    TD_TRY(read_contribution(call, entry, &options, &value, err));
    return td_prepare_accumulate(&call->change, name, entry, &value, &options, err);
}

typedef struct take_query {
    td_query query;
    int64_t count;
} take_query;

static void pack_take(td_packer *packer, const td_query *query)
{
    td_pack_map(packer, 2);
    td_pack_int(td_pack_key(packer, "count"), ((const take_query *)query)->count);
    td_pack_value(td_pack_key(packer, "value"), &query->result, query->plain);
}

td_code td_answer_take(td_call *call, td_error *err)
{
    td_str name = call->arguments[0].text;
    td_entry *entry = td_store_find(call->store, name);
    td_info info = {0};
    if (entry) {
        TD_TRY(td_call_info(call, TD_KIND_ACCUMULATOR, &entry, &info, err));
    }
    /* A waiter may have left in this very turn, and must take nothing with it. */
    int64_t count = td_option_int(&call->options, TD_OPT_COUNT, 1);
    if (info.size < count || (call->retry && td_connection_is_abandoned(call->connection))) {
        return td_wait_for_name(call, entry ? count : 0, err);
    }
    take_query *self = td_query_new(call, sizeof *self);
    if (!self) {
        return td_fail_memory(err);
    }
    self->count = info.size;
    self->query.pack = pack_take;
    TD_TRY(td_entry_fold_result(entry, call->arena, &self->query.result, err));
    return td_query_answer(call, &self->query, err);
}

td_code td_write_take(td_call *call, td_error *err)
{
    return td_prepare_take(&call->change, td_store_find(call->store, call->arguments[0].text), err);
}
