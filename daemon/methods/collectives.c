/* What a party of each collective must give. methods/round.c keeps the rounds. */
#include <inttypes.h>
#include <math.h>

#include "daemon/calls/parameters.h"
#include "daemon/calls/scratch.h"
#include "daemon/methods/methods.h"
#include "daemon/methods/round.h"
#include "query/fold.h"
#include "tensor/widen.h"

/* Fills in what the party gives. `round` is NULL for the first. */
typedef td_code party_reader(td_call *call, const td_round *round, td_op op, td_party *party,
                             td_error *err);

/* An empty shard may have none. */
static td_code check_weight(td_op op, double weight, td_error *err)
{
    if (!isfinite(weight) || weight < 0) {
        return td_fail(err, TD_ERR_INVALID, "weight must be finite and at least 0, got %g", weight);
    }
    return td_fold_check_weight(op, 1, err);
}

static td_code read_terms(td_call *call, td_round_terms *terms, td_party *party, td_error *err)
{
    const td_options *given = &call->options;
    size_t last = td_method_argument_count(call->method) - 1;
    *terms = (td_round_terms){.method = call->method,
                              .parties = call->arguments[last].integer,
                              .ranked = td_option_given(given, TD_OPT_RANK),
                              .numbered = td_option_given(given, TD_OPT_ROUND),
                              .number = td_option_int(given, TD_OPT_ROUND, 0)};
    *party = (td_party){.connection = call->connection,
                        .id = call->id,
                        .plain = td_option_flag(given, TD_OPT_PLAIN, false),
                        .rank = td_option_int(given, TD_OPT_RANK, 0),
                        .weight = td_option_number(given, TD_OPT_WEIGHT, 1)};
    TD_TRY(td_call_op(call, &terms->op, err));
    terms->op = terms->op == TD_OP_NONE ? TD_OP_SUM : terms->op;
    if (party->rank < 0 || party->rank >= terms->parties) {
        return td_fail(err, TD_ERR_INVALID, "expected a rank from 0 to %" PRId64 ", got %" PRId64,
                       terms->parties - 1, party->rank);
    }
    return td_option_given(given, TD_OPT_WEIGHT) ? check_weight(terms->op, party->weight, err)
                                                 : TD_OK;
}

static td_code check_terms(const td_round_terms *open, const td_round_terms *asked, td_error *err)
{
    if (asked->method != open->method) {
        return td_fail(err, TD_ERR_INVALID, "the open round is one of %s, got %s",
                       open->method->name.data, asked->method->name.data);
    }
    if (asked->parties != open->parties) {
        return td_fail(err, TD_ERR_INVALID, "the open round has %" PRId64 " parties, got %" PRId64,
                       open->parties, asked->parties);
    }
    if (asked->op != open->op) {
        return td_fail(err, TD_ERR_INVALID, "the open round's op is %s, got %s",
                       td_op_name(open->op), td_op_name(asked->op));
    }
    if (asked->ranked != open->ranked || asked->numbered != open->numbered) {
        return td_fail(err, TD_ERR_INVALID, "either every party of a round gives %s, or none does",
                       asked->ranked != open->ranked ? "rank" : "round");
    }
    if (asked->number != open->number) {
        return td_fail(err, TD_ERR_INVALID, "the open round is %" PRId64 ", got %" PRId64,
                       open->number, asked->number);
    }
    return TD_OK;
}

static bool gives_nil(const td_call *call)
{
    return call->arguments[1].object->type == MSGPACK_OBJECT_NIL;
}

static td_code unpack(td_call *call, const td_spec *hint, td_form form, td_value *value,
                      td_error *err)
{
    td_connection *connection = call->connection;
    bool shares = connection->scratch || connection->trays;
    td_unpacker unpacker = {call->arena, call->limits, shares ? td_scratch_find : NULL, connection};
    return td_unpack_value(&unpacker, call->arguments[1].object, hint, form, value, err);
}

/* One row is for a fold. */
static td_code conform(td_call *call, const td_spec *spec, td_form form, td_op op, td_value *value,
                       td_rows *rows, td_error *err)
{
    TD_TRY(unpack(call, spec, form, value, err));
    return form == TD_ONE_ROW
               ? td_fold_conform(value, spec, op, call->limits, call->arena, rows, err)
               : td_conform(value, form, spec, call->limits, call->arena, rows, err);
}

/* The first to give something settles the spec, and later ones may widen it. One that has no rows
 * or no weight need not fit it. */
static td_code read_rows(td_call *call, const td_round *round, td_form form, td_op op,
                         td_party *party, td_error *err)
{
    bool settled = round && round->giver_count > 0;
    td_value value;
    td_rows rows;
    td_code alone = conform(call, &td_open_spec, form, op, &value, &rows, err);
    party->gives = party->weight > 0 && (alone != TD_OK || rows.count > 0);
    if (alone == TD_ERR_LIMIT || !settled || !party->gives) {
        TD_TRY(alone);
    }
    if (!party->gives) {
        party->spec = round && td_spec_is_settled(round->spec) ? NULL : rows.spec;
        return TD_OK;
    }
    if (settled) {
        party->spec = round->spec;
        TD_TRY(alone == TD_OK
                   ? td_spec_widen(round->spec, rows.spec, call->arena, &party->spec, err)
                   : TD_OK);
        TD_TRY(conform(call, party->spec, form, op, &value, &rows, err));
    } else if (!(party->spec = td_spec_mark_bare(rows.spec, &value, form, call->arena))) {
        return td_fail_memory(err);
    }
    party->row = rows.value;
    return TD_OK;
}

static td_code read_contribution(td_call *call, const td_round *round, td_op op, td_party *party,
                                 td_error *err)
{
    return party->weight == 0 && gives_nil(call)
               ? TD_OK
               : read_rows(call, round, TD_ONE_ROW, op, party, err);
}

static td_code read_shard(td_call *call, const td_round *round, td_op op, td_party *party,
                          td_error *err)
{
    return read_rows(call, round, TD_MANY_ROWS, op, party, err);
}

static td_code read_message(td_call *call, const td_round *round, td_op op, td_party *party,
                            td_error *err)
{
    (void)op;
    party->gives = !gives_nil(call);
    if (party->gives && round && round->giver_count > 0) {
        return td_fail(err, TD_ERR_INVALID, "only one party may give a value, and one already has");
    }
    return party->gives ? unpack(call, NULL, TD_ONE_ROW, &party->row, err) : TD_OK;
}

static td_code join(td_call *call, party_reader *read, td_round_step *plan, td_error *err)
{
    td_str name = call->arguments[0].text;
    td_round *round = td_round_find(call->server, name);
    td_round_terms terms;
    td_party party;
    if (read_terms(call, &terms, &party, err) ||
        (round && check_terms(&round->terms, &terms, err)) ||
        (read && read(call, round, terms.op, &party, err)) ||
        (!round && td_round_open(call->server, name, &terms, &round, err)) ||
        td_round_join(round, call, &party, plan, err)) {
        return td_call_blame(call, err);
    }
    return TD_OK;
}

static td_code answer_nil(td_round *round, td_error *err)
{
    return td_round_pack_replies(round, NULL, err);
}

static td_code plan_barrier(td_round *round, td_error *err)
{
    (void)err;
    round->conclude = answer_nil;
    return TD_OK;
}

static td_code plan_broadcast(td_round *round, td_error *err)
{
    return round->giver_count > 0
               ? td_round_plan_copy(round, err)
               : td_fail(err, TD_ERR_INVALID, "one party must give a value, and none did");
}

td_code td_answer_allreduce(td_call *call, td_error *err)
{
    return join(call, read_contribution, td_round_plan_fold, err);
}

td_code td_answer_barrier(td_call *call, td_error *err)
{
    return join(call, NULL, plan_barrier, err);
}

td_code td_answer_broadcast(td_call *call, td_error *err)
{
    return join(call, read_message, plan_broadcast, err);
}

td_code td_answer_allgather(td_call *call, td_error *err)
{
    return join(call, read_shard, td_round_plan_copy, err);
}
