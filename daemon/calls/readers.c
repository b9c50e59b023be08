#include "daemon/calls/readers.h"

#include "daemon/net/connection.h"
#include "daemon/waits/worker.h"

#define MOST_THREADS 8

typedef struct reader {
    td_worker worker;
    td_server *server;
    td_read_job *job;
} reader;

typedef struct td_readers {
    reader threads[MOST_THREADS];
    size_t count;
    td_list queue;
} readers;

static td_code add_thread(td_server *server, td_error *err)
{
    reader *added = &server->readers->threads[server->readers->count];
    added->server = server;
    TD_TRY(td_worker_start(&added->worker, &server->loop, added, err));
    server->readers->count++;
    return TD_OK;
}

td_code td_readers_prepare(td_server *server, td_error *err)
{
    if (!server->readers) {
        if (!(server->readers = td_alloc_zeroed(&server->memory, sizeof(readers)))) {
            return td_fail_memory(err);
        }
        td_list_init(&server->readers->queue);
    }
    return server->readers->count > 0 ? TD_OK : add_thread(server, err);
}

static void run(void *context)
{
    td_read_job *job = ((reader *)context)->job;
    job->run(job);
}

static void on_done(void *context);

static void start_next(reader *thread)
{
    td_list *next = td_list_pop(&thread->server->readers->queue);
    if (next) {
        thread->job = TD_OWNER(next, td_read_job, link);
        td_worker_submit(&thread->worker, run, on_done);
    }
}

static void on_done(void *context)
{
    reader *thread = context;
    td_read_job *job = thread->job;
    start_next(thread);
    job->done(job);
}

void td_readers_submit(td_server *server, td_read_job *job)
{
    readers *self = server->readers;
    size_t idle = 0;
    td_error ignored;
    td_list_push(&self->queue, &job->link);
    while (idle < self->count && self->threads[idle].worker.busy) {
        idle++;
    }
    if (idle < self->count || (idle < MOST_THREADS && add_thread(server, &ignored) == TD_OK)) {
        start_next(&self->threads[idle]);
    }
}

/* One job's end may start another, on any of them. */
void td_readers_wait(td_server *server)
{
    readers *self = server->readers;
    for (size_t i = 0; self && i < self->count;) {
        bool was_busy = self->threads[i].worker.busy;
        td_worker_wait(&self->threads[i].worker);
        i = was_busy ? 0 : i + 1;
    }
}

void td_readers_give_up(td_server *server)
{
    TD_LIST_FOREACH (link, &server->connections) {
        td_connection *connection = TD_OWNER(link, td_connection, link);
        connection->gone |= connection->busy;
    }
    td_readers_wait(server);
}

static void on_closed(uv_handle_t *handle)
{
    td_server *server = handle->loop->data;
    if (--server->readers->count == 0) {
        td_free(&server->memory, server->readers, sizeof(readers));
    }
}

void td_readers_stop(td_server *server)
{
    readers *self = server->readers;
    td_readers_wait(server);
    if (self && self->count == 0) {
        td_free(&server->memory, self, sizeof *self);
        return;
    }
    for (size_t i = 0; self && i < self->count; i++) {
        td_worker_stop(&self->threads[i].worker);
        uv_close((uv_handle_t *)&self->threads[i].worker.wake, on_closed);
    }
}
