/* Lending rows to one consumer, until it confirms them or gives them back. */
#include <inttypes.h>
#include <math.h>

#include "daemon/calls/claims.h"
#include "daemon/calls/commit.h"
#include "daemon/calls/parameters.h"
#include "daemon/calls/query.h"
#include "daemon/methods/flow.h"
#include "daemon/methods/methods.h"
#include "query/result.h"
#include "store/loans.h"

typedef struct claim_query {
    td_query query;
    td_undo undo;
    int64_t number, count;
    int64_t *positions, *deliveries;
} claim_query;

static void pack_counts(td_packer *packer, const claim_query *self, const int64_t *counts)
{
    td_value value = td_value_dense(TD_INT64, 1, &self->count, counts);
    td_pack_value(packer, &value, self->query.plain);
}

static void pack_claim(td_packer *packer, const td_query *query)
{
    const claim_query *self = (const claim_query *)query;
    td_pack_map(packer, 4);
    td_pack_int(td_pack_key(packer, "claim"), self->number);
    pack_counts(td_pack_key(packer, "positions"), self, self->positions);
    pack_counts(td_pack_key(packer, "deliveries"), self, self->deliveries);
    td_pack_value(td_pack_key(packer, "rows"), &query->result, query->plain);
}

static td_code gather_scattered(td_query *query, td_error *err)
{
    claim_query *self = (claim_query *)query;
    int64_t *indices = TD_ARENA_NEW(query->arena, int64_t, (size_t)self->count);
    if (!indices) {
        return td_fail_memory(err);
    }
    for (int64_t i = 0; i < self->count; i++) {
        indices[i] = self->positions[i] - self->positions[0];
    }
    return td_source_gather(query->source, query->fetch, indices, (size_t)self->count,
                            query->max_size, query->arena, &query->result, err);
}

static void take_back(td_undo *undo, td_server *server)
{
    const claim_query *self = TD_OWNER(undo, claim_query, undo);
    td_claim *claim = td_claim_find(server, self->query.name, self->number);
    if (claim) {
        td_claim_void(claim, false);
    }
}

static td_code answer_with(td_call *call, claim_query *self, td_entry *entry, td_loans lent,
                           td_error *err)
{
    td_query *query = &self->query;
    size_t count = (size_t)self->count, at = 0;
    TD_TRY(td_result_check_size(td_size_multiply(count, 2 * sizeof(int64_t)), query->max_size,
                                "claim fewer rows", err));
    self->positions = TD_ARENA_NEW(call->arena, int64_t, count);
    self->deliveries = TD_ARENA_NEW(call->arena, int64_t, count);
    if (!self->positions || !self->deliveries) {
        return td_fail_memory(err);
    }
    for (const td_loan *loan = lent.items; at < count; loan++) {
        for (int64_t position = loan->start; position < loan->stop; position++) {
            self->positions[at] = position;
            self->deliveries[at++] = loan->deliveries;
        }
    }
    int64_t first = count ? self->positions[0] : td_entry_standing(entry).first;
    int64_t end = count ? self->positions[count - 1] + 1 : first;
    TD_TRY(td_query_hold(call, query, entry, first, end, self->count, err));
    if (end - first == self->count) {
        query->load = td_query_load_rows;
    } else {
        query->compute = gather_scattered;
        query->cost = td_source_size(query->source) / (size_t)TD_MAX(end - first, 1) * count;
    }
    query->pack = pack_claim;
    return td_query_answer(call, query, err);
}

static td_code lend(td_call *call, claim_query *self, td_entry *entry, td_error *err)
{
    td_loans lent;
    TD_TRY(td_prepare_claim(&call->change, entry, self->number, self->count, &lent, err));
    self->undo.run = take_back;
    call->undo = &self->undo;
    if (answer_with(call, self, entry, lent, err) != TD_OK) {
        td_change_abandon(&call->change);
        return err->code;
    }
    td_commit_regardless(call->server, &call->change);
    return TD_OK;
}

td_code td_answer_claim(td_call *call, td_error *err)
{
    const td_options *given = &call->options;
    double lease = td_option_number(given, TD_OPT_LEASE, INFINITY);
    if (lease == 0) {
        td_error_set(err, TD_ERR_INVALID, "expected more than 0 seconds");
        return td_option_blame(TD_OPT_LEASE, err);
    }
    td_entry *entry = NULL;
    int64_t least = td_option_int(given, TD_OPT_MIN_ROWS, td_option_given(given, TD_OPT_TIMEOUT));
    TD_TRY(td_consume_in_turn(call, TD_KIND_BUFFER, least, td_entry_claimable, &entry, err));
    if (call->state == TD_CALL_WAITING) {
        return TD_OK;
    }
    claim_query *self = td_query_new(call, sizeof *self);
    if (!self) {
        return td_fail_memory(err);
    }
    self->count = TD_MIN(td_entry_claimable(entry), td_option_int(given, TD_OPT_LIMIT, INT64_MAX));
    if (self->count == 0) {
        return answer_with(call, self, entry, (td_loans){0}, err);
    }
    td_claim *claim = td_claim_open(call->connection, self->query.name, lease);
    if (!claim) {
        return td_fail_memory(err);
    }
    self->number = claim->number;
    td_code code = lend(call, self, entry, err);
    if (code != TD_OK) {
        td_claim_close(claim);
    }
    return code;
}

static td_claim *find_claim(td_call *call)
{
    return td_claim_find(call->server, call->arguments[0].text, call->arguments[1].integer);
}

td_code td_write_confirm(td_call *call, td_error *err)
{
    int64_t number = call->arguments[1].integer;
    if (call->notification) {
        return td_fail(err, TD_ERR_INVALID,
                       "confirm must wait for its answer, which says whether the claim was void");
    }
    if (number == 0) {
        return TD_OK;
    }
    if (!find_claim(call)) {
        td_error_set(err, TD_ERR_NOT_FOUND,
                     "the claim %" PRId64 " is void; one ends with its lease, its connection, its "
                     "buffer or the daemon, and its rows are offered again",
                     number);
        return td_call_blame(call, err);
    }
    td_entry *entry = td_store_find(call->store, call->arguments[0].text);
    return td_prepare_confirm(&call->change, entry, number, err);
}

td_code td_answer_confirm(td_call *call, td_error *err)
{
    td_claim *claim = find_claim(call);
    if (claim) {
        td_claim_close(claim);
    }
    return td_answer_outcome(call, err);
}

td_code td_answer_unclaim(td_call *call, td_error *err)
{
    (void)err;
    td_claim *claim = find_claim(call);
    td_pack_bool(td_call_reply(call), claim != NULL);
    if (claim) {
        td_claim_void(claim, true);
    }
    return TD_OK;
}
