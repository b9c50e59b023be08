/* allreduce's checks. methods/round.c keeps the rounds. */
#include <inttypes.h>

#include "daemon/calls/parameters.h"
#include "daemon/calls/scratch.h"
#include "daemon/methods/methods.h"
#include "daemon/methods/round.h"
#include "query/fold.h"

static td_code read_terms(td_call *call, td_round_terms *terms, td_party *party, td_error *err)
{
    const td_options *given = &call->options;
    *terms = (td_round_terms){.parties = call->arguments[2].integer,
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
    return td_option_given(given, TD_OPT_WEIGHT)
               ? td_fold_check_weight(terms->op, party->weight, err)
               : TD_OK;
}

static td_code check_terms(const td_round_terms *open, const td_round_terms *asked, td_error *err)
{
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

static td_code join(td_call *call, td_error *err)
{
    td_str name = call->arguments[0].text;
    td_round *round = td_round_find(call->server, name);
    td_round_terms terms;
    td_party party;
    TD_TRY(read_terms(call, &terms, &party, err));
    if (round) {
        TD_TRY(check_terms(&round->terms, &terms, err));
    }
    td_shared_memory *scratch = call->connection->scratch;
    td_unpacker unpacker = {call->arena, call->limits, scratch ? td_scratch_find : NULL, scratch};
    const td_spec open_spec = TD_OPEN_SPEC, *spec = round ? round->spec : &open_spec;
    td_value value;
    td_rows row;
    TD_TRY(td_unpack_value(&unpacker, call->arguments[1].object, spec, TD_ONE_ROW, &value, err));
    TD_TRY(td_fold_conform(&value, spec, terms.op, call->limits, call->arena, &row, err));
    if (!round) {
        TD_TRY(td_round_open(call->server, name, &terms, row.spec, &round, err));
    }
    party.row = row.value;
    return td_round_join(round, call, &party, err);
}

td_code td_answer_allreduce(td_call *call, td_error *err)
{
    return join(call, err) == TD_OK ? TD_OK : td_call_blame(call, err);
}
