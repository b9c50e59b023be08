#include "daemon/calls/definition.h"
#include "daemon/calls/parameters.h"
#include "daemon/calls/query.h"
#include "daemon/calls/watches.h"
#include "daemon/methods/methods.h"
#include "store/read.h"

td_code td_write_accumulate(td_call *call, td_error *err)
{
    td_str name = call->arguments[0].text;
    td_entry *entry = td_store_find(call->store, name);
    td_accumulate_options options = {
        .has_weight = td_option_given(&call->options, TD_OPT_WEIGHT),
        .weight = td_option_number(&call->options, TD_OPT_WEIGHT, 1),
    };
    td_value value;
    td_creation creation;
    TD_TRY(td_call_op(call, &options.op, err));
    TD_TRY(td_call_creation(call, entry, &creation, err));
    if (!entry && !creation.allowed) {
        return td_call_entry(call, TD_KIND_ACCUMULATOR, &entry, err);
    }
    if (creation.spec && !creation.options.op) {
        creation.options.op = options.op ? options.op : TD_OP_SUM;
    }
    TD_TRY(td_call_value(call, call->arguments[1].object,
                         entry ? td_entry_spec(entry) : creation.spec, TD_ONE_ROW, &value, err));
    TD_TRY(td_creation_prepare(&call->change, name, &creation, &value, TD_ONE_ROW, &entry, err));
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
