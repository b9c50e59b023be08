#include "daemon/methods/round.h"

#include <inttypes.h>

typedef struct round_waiter {
    td_waiting_call waiting;
    td_round *round;
} round_waiter;

td_round *td_round_find(td_server *server, td_str name)
{
    td_table_link *found = td_table_find(&server->rounds, name);
    return found ? TD_OWNER(found, td_round, link) : NULL;
}

static void free_round(td_round *round)
{
    td_table_free(&round->ranks);
    td_arena_free(&round->arena);
    td_free(&round->server->held, round, sizeof *round);
}

td_code td_round_open(td_server *server, td_str name, const td_round_terms *terms,
                      const td_spec *spec, td_round **opened, td_error *err)
{
    td_round *round = *opened = td_alloc_zeroed(&server->held, sizeof *round);
    if (!round) {
        return td_fail_memory(err);
    }
    round->server = server;
    round->arena.budget = &server->held;
    round->terms = *terms;
    td_list_init(&round->parties);
    round->spec = td_spec_copy(spec, &round->arena);
    name.data = td_arena_copy(&round->arena, name.data, name.size);
    if (!round->spec || !name.data ||
        (terms->ranked && !td_table_init(&round->ranks, &server->held))) {
        free_round(round);
        return td_fail_memory(err);
    }
    td_table_add(&server->rounds, &round->link, name);
    return TD_OK;
}

/* No more parties may join, or leave. */
static void close_round(td_round *round)
{
    td_table_remove(&round->server->rounds, &round->link);
    TD_LIST_FOREACH (link, &round->parties) {
        td_party *party = TD_OWNER(link, td_party, link);
        if (party->waiting) {
            td_waiting_call_free(party->waiting);
        }
    }
}

static void answer_parties(td_job *job)
{
    td_round *round = (td_round *)job;
    TD_LIST_FOREACH (link, &round->parties) {
        td_party *party = TD_OWNER(link, td_party, link);
        if (round->error.code == TD_OK) {
            td_connection_add_workspace(party->connection, party->response);
        } else {
            td_error error = round->error;
            if (party->cancelled) {
                td_error_add_number(&error, "cancelled", 1);
            }
            td_wait_send_error(party->connection, party->id, &error);
            td_workspace_free(party->response);
        }
        party->connection->busy &= !party->holds_up_connection;
        td_shared_memory_release(party->scratch);
        td_connection_release(party->connection);
    }
    free_round(round);
}

static void give_up(td_waiting_call *waiting, const td_error *cause)
{
    td_round *round = ((round_waiter *)waiting)->round;
    TD_LIST_FOREACH (link, &round->parties) {
        td_party *party = TD_OWNER(link, td_party, link);
        party->cancelled = party->waiting == waiting && td_error_number(cause, "cancelled") > 0;
    }
    td_error_set(&round->error, TD_ERR_TIMEOUT,
                 "the round \"%.*s\" ended with %" PRId64 " of %" PRId64
                 " parties, as one left: %s",
                 TD_STR_ARG(round->link.key), round->count, round->terms.parties, cause->message);
    td_error_add_number(&round->error, "count", round->count);
    if (td_error_number(cause, "stopping") > 0) {
        td_error_add_number(&round->error, "stopping", 1);
    }
    close_round(round);
    answer_parties(&round->job);
}

static void complete(td_round *round, td_party *last)
{
    close_round(round);
    td_round_plan_fold(round);
    round->job.done = answer_parties;
    if (round->cost < TD_JOB_LEAST_COST) {
        round->job.finish(&round->job);
        answer_parties(&round->job);
        return;
    }
    last->holds_up_connection = last->connection->busy = true; /* its response keeps its place */
    td_job_start(round->server, &round->job);
}

static bool lies_in(const td_shared_memory *scratch, const void *data)
{
    return scratch && (uintptr_t)data - (uintptr_t)scratch->data < scratch->size;
}

/* Folds take only dense numeric arrays, so these are all that a row points to. */
static bool keep_row(td_round *round, const td_spec *spec, td_party *party, td_value *row)
{
    td_arena *arena = &round->arena;
    if (row->structure != TD_ARRAY) {
        td_value *members = td_arena_copy(arena, row->members, row->count * sizeof *members);
        bool kept = members != NULL;
        for (size_t i = 0; kept && i < row->count; i++) {
            kept = keep_row(round, &spec->members[i], party, &members[i]);
        }
        row->members = members;
        row->names = spec->names;
        return kept;
    }
    td_array *array = &row->array;
    bool has_layout = array->layout != NULL;
    array->dims = td_arena_copy(arena, array->dims, (size_t)array->rank * sizeof *array->dims);
    array->layout = has_layout ? td_arena_copy(arena, array->layout, (size_t)array->rank) : NULL;
    if (lies_in(party->connection->scratch, array->data)) {
        party->scratch = party->connection->scratch;
    } else {
        array->data = td_arena_copy(arena, array->data, td_array_data_size(array));
    }
    return array->dims && array->data && has_layout == (array->layout != NULL);
}

static td_str rank_of(const td_party *party)
{
    return (td_str){(const char *)&party->rank, sizeof party->rank};
}

static td_code admit(td_round *round, td_call *call, td_party *party, td_error *err)
{
    party->response = td_workspace_new(&round->server->work);
    td_code code = party->response && keep_row(round, round->spec, party, &party->row)
                       ? TD_OK
                       : td_fail_memory(err);
    if (code == TD_OK && round->count + 1 < round->terms.parties) {
        code = td_waiting_call_new(call, sizeof(round_waiter), give_up, &party->waiting, err);
    }
    if (code != TD_OK) {
        td_workspace_free(party->response);
        return code;
    }
    if (party->waiting) {
        ((round_waiter *)party->waiting)->round = round;
    }
    if (party->scratch) {
        party->scratch->references++;
    }
    if (round->terms.ranked) {
        td_table_add(&round->ranks, &party->rank_link, rank_of(party));
    }
    party->connection->references++;
    td_list_push(&round->parties, &party->link);
    round->cost += td_value_size(&party->row) * (party->plain ? 8 : 1);
    round->count++;
    return TD_OK;
}

td_code td_round_join(td_round *round, td_call *call, const td_party *described, td_error *err)
{
    if (round->terms.ranked && td_table_find(&round->ranks, rank_of(described))) {
        return td_fail(err, TD_ERR_INVALID, "rank %" PRId64 " is taken in this round",
                       described->rank);
    }
    td_party *party = td_arena_copy(&round->arena, described, sizeof *party);
    td_code code = party ? admit(round, call, party, err) : td_fail_memory(err);
    if (code == TD_OK) {
        call->state = TD_CALL_HANDED_ON;
        if (round->count == round->terms.parties) {
            complete(round, party);
        }
    } else if (round->count == 0) {
        close_round(round);
        free_round(round);
    } else if (code == TD_ERR_TIMEOUT) { /* one that will not wait at all ends the round too */
        round_waiter leaving = {.round = round};
        give_up(&leaving.waiting, err);
    }
    return code;
}
