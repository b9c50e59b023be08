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

/* The answers hold only until the next write, so the call is made again at once. */
static void on_errands_done(td_read_job *job)
{
    errand_job *self = (errand_job *)job;
    td_connection *connection = self->connection;
    td_server *server = connection->server;
    connection->busy = false;
    td_errands_answer(server->store, &self->batch);
    /* A stop goes on with records alone, and none of them may take a message's answers. */
    if (!connection->closed && !connection->finished && (self->for_record || !server->stopping)) {
        connection->has_answers = true;
        td_waiter_leave(&connection->waiter);
        server->serve_connection(connection);
        connection->has_answers = false;
    }
    td_errands_collect(server->store, false, &self->batch);
    td_condition_signal(&server->room, &server->signalled);
    td_connection_touch(connection);
    td_connection_release(connection);
    td_free(&server->memory, self, sizeof *self);
}

static bool start_errands(td_connection *connection, td_list *batch, bool for_record, td_error *err)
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
                         .for_record = for_record};
    td_list_init(&self->batch);
    td_list_splice(&self->batch, batch);
    connection->busy = true;
    connection->references++;
    td_connection_park(connection, &server->room, 0, INFINITY);
    td_readers_submit(server, &self->job);
    return true;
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

static bool wait_for_memory(td_connection *connection, td_error *err)
{
    td_server *server = connection->server;
    if (!td_error_is_memory(err)) {
        return false;
    }
    if (td_views_make_room(server)) {
        td_connection_park(connection, &server->room, 0, RETRY_SECONDS);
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
    td_connection_park(connection, &server->room, 0, RETRY_SECONDS);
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

bool td_put_off_after_failure(td_connection *connection, td_code code, td_attempt attempt,
                              td_error *err)
{
    td_server *server = connection->server;
    td_list batch;
    td_list_init(&batch);
    connection->has_answers = false;
    if (!td_errands_collect(server->store, code == TD_POSTPONED, &batch)) {
        bool waits =
            code == TD_ERR_LIMIT && attempt != TD_LAST_TRY && wait_for_memory(connection, err);
        if (code == TD_ERR_LIMIT && !waits) {
            say_what_holds_memory(server, err);
        }
        return waits;
    }
    if (!td_list_empty(&batch)) {
        return start_errands(connection, &batch, attempt == TD_A_RECORD, err);
    }
    if (server->durability) {
        td_durability_write_out(server->durability);
    }
    td_connection_park(connection, &server->room, 0, RETRY_SECONDS);
    return true;
}

bool td_put_off_retry(td_server *server, td_code code)
{
    td_list none;
    td_list_init(&none);
    return td_errands_collect(server->store, code == TD_POSTPONED, &none);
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
        td_connection_park(connection, &server->room, 0, RETRY_SECONDS);
        return true;
    }
    if (growth == 0 || !server->durability) {
        return false;
    }
    if (must_queue(connection, connection->inbox.scanner.least)) {
        td_connection_park(connection, &server->room, 0, RETRY_SECONDS);
        return true;
    }
    td_error err;
    return !td_budget_fits(share, growth) && td_fail_memory(&err) &&
           wait_for_memory(connection, &err);
}

void td_large_message_end(td_connection *connection)
{
    td_server *server = connection->server;
    server->large_messages_size -= connection->large_message_size;
    server->large_message_ended = td_monotonic_time();
    connection->large_message_size = 0;
    td_condition_signal(&server->room, &server->signalled);
}
