#include "daemon/calls/large_write.h"

#include <math.h>

#include "daemon/calls/commit.h"
#include "daemon/calls/jobs.h"
#include "daemon/calls/timing.h"
#include "daemon/calls/waiting.h"
#include "daemon/net/parcel.h"
#include "store/chores.h"

#define HUGE_MESSAGE_SIZE (32 * TD_MIB) /* malloc would reuse the pages of a smaller one */

typedef struct chores_job {
    td_job job;
    td_chores *chores;
    td_connection *connection;
    td_workspace *workspace;
    td_bytes message;
    td_stopwatch stopwatch;
} chores_job;

/* Any other is a feed's record, or has waited with a copy of its message. */
static bool is_in_inbox(const td_call *call)
{
    return call->bytes.data == td_inbox_rest(&call->connection->inbox).data &&
           !call->server->stopping;
}

td_code td_large_write_prepare(td_call *call, td_error *err)
{
    const td_parcel *parcel = call->connection->parcel;
    td_block_pool *pool = td_store_pool(call->store);
    if (parcel && parcel->sealed) {
        pool->offered = (td_sealed_file){parcel->slab->data, parcel->slab->size, parcel->slab->fd};
    }
    td_code code = call->handlers->prepare(call, err);
    pool->offered = (td_sealed_file){0};
    return code;
}

td_code td_large_write_commit(td_call *call, td_error *err)
{
    if (call->bytes.size >= HUGE_MESSAGE_SIZE && call->method->flags & TD_STORES_ROWS) {
        td_store_expend(call->store, call->bytes);
    }
    if (is_in_inbox(call)) {
        call->chores = td_chores_begin(td_store_pool(call->store), call->arena);
    }
    td_code code = td_commit_for(call->connection, &call->change, call->writer, call->number, err);
    if (call->chores) {
        td_chores_stop_gathering(call->chores);
    }
    td_store_expend(call->store, (td_str){0});
    return code;
}

static void run_part(td_job *job, size_t part)
{
    (void)part;
    td_chores_do_one(((chores_job *)job)->chores);
}

static void finish(td_job *job)
{
    chores_job *self = (chores_job *)job;
    td_chores_await(self->chores); /* the loop may have taken one */
    td_bytes_free(&self->message);
}

static void done(td_job *job)
{
    chores_job *self = (chores_job *)job; /* which lives in its workspace */
    td_connection *connection = self->connection;
    td_server *server = connection->server;
    td_chores_end(self->chores);
    td_stopwatch_stop(&self->stopwatch, connection);
    td_workspace_free(self->workspace);
    connection->storing = false;
    td_condition_signal(&server->room, &server->signalled);
    td_connection_touch(connection);
    td_connection_release(connection);
}

void td_large_write_hand_on(td_call *call, td_code code)
{
    td_connection *connection = call->connection;
    td_error no_memory;
    chores_job *self = call->chores->count && code == TD_OK && call->state != TD_CALL_IN_WORKSPACE
                           ? td_arena_zeroed(call->arena, 1, sizeof *self)
                           : NULL;
    if (!self || !td_inbox_take_message(&connection->inbox, &self->message)) {
        td_chores_end(call->chores);
        return;
    }
    self->stopwatch = td_stopwatch_take(call);
    if (td_call_take_workspace(call, &self->workspace, &no_memory) != TD_OK) {
        td_chores_end(call->chores);
        td_stopwatch_stop(&self->stopwatch, connection);
        td_bytes_free(&self->message);
        return;
    }
    self->job = (td_job){
        .part_count = call->chores->count, .run_part = run_part, .finish = finish, .done = done};
    self->chores = call->chores;
    self->connection = connection;
    connection->storing = true;
    connection->references++;
    td_job_start(call->server, &self->job);
}

/* Of the calls that have waited, only `tail` has no place in line to lose. */
static bool may_be_delayed(const td_call *call)
{
    const td_method *method = call->method;
    return method->arguments[0].name && method->arguments[0].type == TD_AS_NAME &&
           (call->retry ? method->id == TD_METHOD_TAIL : is_in_inbox(call));
}

bool td_large_write_delays(td_call *call)
{
    const td_block_pool *pool = td_store_pool(call->store);
    td_error none;
    if (TD_LIKELY(!pool->chores) || !may_be_delayed(call) ||
        !td_chores_remain(pool, td_store_find(call->store, call->arguments[0].text))) {
        return false;
    }
    if (call->retry) {
        return td_call_wait(call, &call->server->room, 0, &none) == TD_OK;
    }
    td_call_hold_back(call, &call->server->room, INFINITY);
    return true;
}
