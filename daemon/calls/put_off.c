#include "daemon/calls/put_off.h"

#include <math.h>

#include "base/clock.h"
#include "daemon/calls/jobs.h"
#include "daemon/calls/readers.h"
#include "daemon/calls/views.h"
#include "store/snapshot.h"
#include "store/spill.h"

#define RETRY_SECONDS 0.1 /* not all memory announces its return */
#define PATIENCE_SECONDS 2.0
#define COLUMNS_OVERHEAD 512 /* about what the fewest rows in memory take */
#define LARGE_MESSAGE (256 * TD_KIB)
#define LONGEST_QUEUING_SECONDS 10.0

typedef struct errand_job {
    td_read_job job;
    td_connection *connection;
    td_store *store;
    td_list batch;
    bool for_record; /* of its feed, and not for its message */
    bool for_retry;  /* or for a call that has stepped aside, which may end meanwhile */
} errand_job;

static void run_errands(td_read_job *job)
{
    errand_job *self = (errand_job *)job;
    td_errands_run(self->store, &self->batch);
}

static void end_errands(td_server *server, td_list *batch)
{
    td_errands_answer(server->store, batch);
    td_errands_collect(server->store, false, batch);
}

static void resume_connection(const errand_job *self)
{
    td_connection *connection = self->connection;
    connection->busy = false;
    /* A stop goes on with records alone, and none of them may take a message's answers. */
    if (!connection->closed && !connection->finished &&
        (self->for_record || !connection->server->stopping)) {
        connection->has_answers = true;
        td_waiter_leave(&connection->waiter);
        connection->server->serve_connection(connection);
        connection->has_answers = false;
    }
}

static void resume_retry(const errand_job *self)
{
    TD_LIST_FOREACH (link, &self->connection->waiting_calls) {
        td_waiting_call *waiting = TD_OWNER(link, td_waiting_call, connection_link);
        if (waiting->errand == self && !waiting->server->stopping) {
            waiting->errand = NULL;
            waiting->waiter.resume(&waiting->waiter);
            return;
        }
    }
}

/* The answers hold only until the next write, so the call is made again at once. */
static void on_errands_done(td_read_job *job)
{
    errand_job *self = (errand_job *)job;
    td_connection *connection = self->connection;
    td_server *server = connection->server;
    td_errands_answer(server->store, &self->batch);
    (self->for_retry ? resume_retry : resume_connection)(self);
    td_errands_collect(server->store, false, &self->batch);
    td_condition_signal(&server->room, &server->signalled);
    td_connection_touch(connection);
    td_connection_release(connection);
    td_free(&server->memory, self, sizeof *self);
}

static bool start_errands(td_connection *connection, td_retry *retry, td_list *batch,
                          bool for_record, td_error *err)
{
    td_server *server = connection->server;
    errand_job *self =
        td_readers_prepare(server, err) == TD_OK ? td_alloc(&server->memory, sizeof *self) : NULL;
    if (!self) {
        end_errands(server, batch);
        td_error_set_memory(err);
        return false;
    }
    *self = (errand_job){.job = {.run = run_errands, .done = on_errands_done},
                         .connection = connection,
                         .store = server->store,
                         .for_record = for_record,
                         .for_retry = retry != NULL};
    td_list_init(&self->batch);
    td_list_splice(&self->batch, batch);
    connection->references++;
    if (retry) {
        retry->waiting.errand = self;
        td_waiter_unpark(&retry->waiting.waiter);
    } else {
        connection->busy = true;
        td_connection_park(connection, &server->room, INFINITY);
    }
    td_readers_submit(server, &self->job);
    return true;
}

static void signal_room(uv_timer_t *timer)
{
    td_server *server = timer->loop->data;
    td_condition_signal(&server->room, &server->signalled);
}

/* A retry's own timer is taken by its timeout. */
static void wait_for_room(td_connection *connection, td_retry *retry)
{
    td_server *server = connection->server;
    if (!retry) {
        td_connection_park(connection, &server->room, RETRY_SECONDS);
        return;
    }
    td_waiter_park(&retry->waiting.waiter, &server->room, 0);
    if (!uv_is_active((uv_handle_t *)&server->room_timer)) {
        uv_timer_start(&server->room_timer, signal_room, (uint64_t)(RETRY_SECONDS * 1000), 0);
    }
}

/* While other clients keep adding rows, there are always some to move. So after a while a call goes
 * on waiting only if it would fit once all had gone. A column may hold twice its rows. */
static bool could_fit(td_connection *connection, const td_error *shortage)
{
    td_server *server = connection->server;
    double now = td_monotonic_time();
    if (connection->short_of_memory_since == 0) {
        connection->short_of_memory_since = now;
    }
    size_t wanted =
        (size_t)td_error_number(shortage, "used") + (size_t)td_error_number(shortage, "got");
    td_residence resident = td_store_residence(server->store);
    size_t movable = 2 * (resident.bytes + td_store_captured_bytes(server->store)) +
                     resident.count * COLUMNS_OVERHEAD + server->work.used;
    return now - connection->short_of_memory_since < PATIENCE_SECONDS ||
           wanted <= server->memory.limit - server->stored.headroom + movable;
}

static bool wait_for_memory(td_connection *connection, td_retry *retry, td_error *err)
{
    td_server *server = connection->server;
    if (!td_error_is_memory(err)) {
        return false;
    }
    if (td_views_make_room(server)) {
        wait_for_room(connection, retry);
        return true;
    }
    if (!server->durability || !could_fit(connection, err)) {
        return false;
    }
    td_error cause;
    td_room_outlook outlook = td_durability_make_room(server->durability, &cause);
    if (outlook == TD_ROOM_BLOCKED && cause.code == TD_ERR_IO) {
        *err = cause;
        td_error_prefix(err, "memory is full, and rows cannot leave it");
        return false;
    }
    if (outlook != TD_ROOM_COMING && server->work.used <= server->memory.limit / 16) {
        return false;
    }
    wait_for_room(connection, retry);
    return true;
}

static void say_what_holds_memory(td_server *server, td_error *err)
{
    if (server->durability && td_error_is_memory(err)) {
        size_t stored = server->stored.used + server->resting.used;
        td_error_append(
            err,
            ". Rows that do not persist, accumulators, priorities and the catalog cannot "
            "leave memory, and hold %zu bytes; clients and their calls hold %zu",
            stored - TD_MIN(stored, td_store_residence(server->store).bytes),
            server->held.used + server->admitted.used + server->work.used);
    }
}

static bool put_off(td_connection *connection, td_retry *retry, td_code code, td_attempt attempt,
                    td_error *err)
{
    td_server *server = connection->server;
    td_list batch;
    td_list_init(&batch);
    if (!td_errands_collect(server->store, code == TD_POSTPONED, &batch)) {
        bool waits = code == TD_ERR_LIMIT && attempt != TD_LAST_TRY &&
                     wait_for_memory(connection, retry, err);
        if (code == TD_ERR_LIMIT && !waits) {
            say_what_holds_memory(server, err);
        }
        return waits;
    }
    if (!td_list_empty(&batch)) {
        return start_errands(connection, retry, &batch, attempt == TD_A_RECORD, err);
    }
    if (server->durability) {
        td_durability_write_out(server->durability);
    }
    wait_for_room(connection, retry);
    return true;
}

bool td_put_off_after_failure(td_connection *connection, td_code code, td_attempt attempt,
                              td_error *err)
{
    connection->has_answers = false;
    return put_off(connection, NULL, code, attempt, err);
}

bool td_put_off_retry(td_retry *retry, td_attempt attempt, td_error *err)
{
    return put_off(retry->waiting.connection, retry, err->code, attempt, err);
}

void td_put_off_nothing(td_server *server)
{
    td_errands_collect(server->store, false, NULL);
}

/* Large messages take turns, since together they could fill memory and leave none to store one. */
static bool must_queue(td_connection *connection, size_t size)
{
    td_server *server = connection->server;
    if (connection->large_message_size || size < LARGE_MESSAGE) {
        return false;
    }
    double now = td_monotonic_time();
    if (server->large_messages_size &&
        server->large_messages_size + size > server->memory.limit / 4) {
        connection->queuing_since = connection->queuing_since ? connection->queuing_since : now;
        if (now - TD_MAX(connection->queuing_since, server->large_message_ended) <
            LONGEST_QUEUING_SECONDS) {
            return true;
        }
    }
    connection->queuing_since = 0;
    server->large_messages_size += connection->large_message_size = size;
    return false;
}

bool td_put_off_reading(td_connection *connection, const td_budget *share)
{
    td_server *server = connection->server;
    size_t growth = td_inbox_growth(&connection->inbox);
    /* A message takes its size again when its rows are stored. */
    if (growth > 0 && td_garbage_is_in_the_way(server, 2 * connection->inbox.scanner.least)) {
        td_connection_park(connection, &server->room, RETRY_SECONDS);
        return true;
    }
    if (growth == 0 || !server->durability) {
        return false;
    }
    if (must_queue(connection, connection->inbox.scanner.least)) {
        td_connection_park(connection, &server->room, RETRY_SECONDS);
        return true;
    }
    td_error err;
    return !td_budget_fits(share, growth) && td_fail_memory(&err) &&
           wait_for_memory(connection, NULL, &err);
}

void td_large_message_end(td_connection *connection)
{
    td_server *server = connection->server;
    server->large_messages_size -= connection->large_message_size;
    server->large_message_ended = td_monotonic_time();
    connection->large_message_size = 0;
    td_condition_signal(&server->room, &server->signalled);
}
