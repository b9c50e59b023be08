#include "daemon/methods/round.h"

#include <inttypes.h>

#include "daemon/calls/refused_parties.h"
#include "daemon/net/shelf.h"

const td_spec td_open_spec = {.shape = {.rank = TD_UNKNOWN_RANK}};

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
    if (round->slab) {
        td_shelf_put(round->server, round->slab);
    }
    td_table_free(&round->ranks);
    td_arena_free(&round->arena);
    td_free(&round->server->held, round, sizeof *round);
}

td_code td_round_open(td_server *server, td_str name, const td_round_terms *terms,
                      td_round **opened, td_error *err)
{
    td_round *round = *opened = td_alloc_zeroed(&server->held, sizeof *round);
    if (!round) {
        return td_fail_memory(err);
    }
    round->server = server;
    round->arena.budget = &server->held;
    round->terms = *terms;
    round->spec = &td_open_spec;
    td_list_init(&round->parties);
    name.data = td_arena_copy(&round->arena, name.data, name.size);
    if (!name.data || (terms->ranked && !td_table_init(&round->ranks, &server->held))) {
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
    td_refused_party_tell(round->server, round->link.key, &round->error);
    td_error_add_number(&round->error, "count", round->count);
    if (td_error_number(cause, "stopping") > 0) {
        td_error_add_number(&round->error, "stopping", 1);
    }
    close_round(round);
    answer_parties(&round->job);
}

/* Those who came before the spec was widened are held to it now. */
static td_code line_up(td_round *round, td_error *err)
{
    size_t count = 0;
    td_party **parties = TD_ARENA_NEW(&round->arena, td_party *, (size_t)round->count);
    round->rows = TD_ARENA_NEW(&round->arena, td_value, round->giver_count);
    round->weights = TD_ARENA_NEW(&round->arena, double, round->giver_count);
    if (!parties || !round->rows || !round->weights) {
        return td_fail_memory(err);
    }
    TD_LIST_FOREACH (link, &round->parties) {
        td_party *party = TD_OWNER(link, td_party, link);
        parties[round->terms.ranked ? (size_t)party->rank : count++] = party;
    }
    for (size_t place = 0, given = 0; given < round->giver_count; place++) {
        const td_party *party = parties[place];
        if (!party->gives) {
            continue;
        }
        td_rows rows = {.value = party->row};
        if (party->spec && party->spec != round->spec) {
            TD_TRY(td_conform(&party->row, TD_MANY_ROWS, round->spec,
                              &round->server->config->limits, &round->arena, &rows, err));
        }
        round->rows[given] = rows.value;
        round->weights[given++] = party->weight;
    }
    return TD_OK;
}

static void finish(td_job *job)
{
    td_round *round = (td_round *)job;
    if (round->failed || round->conclude(round, &round->error) != TD_OK) {
        td_error_prefix(&round->error, "\"%.*s\"", TD_STR_ARG(round->link.key));
    }
}

static void complete(td_round *round, td_party *last, td_round_step *plan)
{
    close_round(round);
    td_refused_party_forget(round->server, round->link.key);
    round->failed = line_up(round, &round->error) != TD_OK || plan(round, &round->error) != TD_OK;
    round->job.finish = finish;
    round->job.done = answer_parties;
    if (round->cost < TD_JOB_LEAST_COST && round->job.part_count == 0) {
        finish(&round->job);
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

static bool stays_shared(void *context, const td_array *array)
{
    td_party *party = context;
    if (lies_in(party->connection->scratch, array->data)) {
        party->scratch = party->connection->scratch;
        return true;
    }
    return td_tray_take_around(&party->response->tray, party->connection->trays,
                               (td_str){array->data, td_array_data_size(array)});
}

static td_code keep_row(td_round *round, td_party *party, td_error *err)
{
    if (party->spec && party->spec != round->spec &&
        !(party->spec = td_spec_copy(party->spec, &round->arena))) {
        return td_fail_memory(err);
    }
    return party->gives ? td_value_copy_except(&party->row, stays_shared, party, &round->arena,
                                               &party->row, err)
                        : TD_OK;
}

static td_str rank_of(const td_party *party)
{
    return (td_str){(const char *)&party->rank, sizeof party->rank};
}

static td_code admit(td_round *round, td_call *call, td_party *party, td_error *err)
{
    party->response = td_workspace_new(&round->server->work);
    td_code code = party->response ? keep_row(round, party, err) : td_fail_memory(err);
    if (code == TD_OK && round->count + 1 < round->terms.parties) {
        code = td_waiting_call_new(call, sizeof(round_waiter), give_up, &party->waiting, err);
    }
    if (code != TD_OK) {
        td_workspace_free(party->response);
        return code;
    }
    if (party->waiting) {
        ((round_waiter *)party->waiting)->round = round;
        party->waiting->subject = round->link.key;
    }
    if (party->scratch) {
        party->scratch->references++;
    }
    if (round->terms.ranked) {
        td_table_add(&round->ranks, &party->rank_link, rank_of(party));
    }
    party->connection->references++;
    td_list_push(&round->parties, &party->link);
    round->spec = party->spec ? party->spec : round->spec;
    round->cost += party->gives ? td_value_size(&party->row) * (party->plain ? 8 : 1) : 0;
    round->giver_count += party->gives;
    round->count++;
    return TD_OK;
}

td_code td_round_join(td_round *round, td_call *call, const td_party *described,
                      td_round_step *plan, td_error *err)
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
            complete(round, party, plan);
        }
    } else if (round->count == 0) {
        if (code == TD_ERR_TIMEOUT) {
            td_refused_party_tell(round->server, round->link.key, err);
        }
        close_round(round);
        free_round(round);
    } else if (code == TD_ERR_TIMEOUT) { /* one that will not wait at all ends the round too */
        round_waiter leaving = {.round = round};
        give_up(&leaving.waiting, err);
    }
    return code;
}
