#include "daemon/calls/jobs.h"

#include <sched.h>
#include <stdlib.h>

static size_t width(const td_server *server)
{
    return TD_MIN(server->cpu_count, TD_JOB_WORKERS_MAX);
}

/* Two more threads than one job can use, so that a long one does not shut out the others. */
void td_jobs_size_pool(const td_server *server)
{
    char size[24];
    snprintf(size, sizeof size, "%zu", width(server) + 2);
    setenv("UV_THREADPOOL_SIZE", size, 0);
}

static bool is_wanted(const td_job *job)
{
    return !job->unwanted || !*job->unwanted;
}

static void work(uv_work_t *worker)
{
    td_job *job = worker->data;
    for (size_t part = 0;
         is_wanted(job) && (part = atomic_fetch_add(&job->next_part, 1)) < job->part_count;) {
        job->run_part(job, part);
        sched_yield(); /* with every core reducing, the loop and its clients still get a turn */
    }
    if (atomic_fetch_sub(&job->working, 1) == 1 && job->finish && is_wanted(job)) {
        job->finish(job);
    }
}

static void after_work(uv_work_t *worker, int status)
{
    (void)status;
    td_job *job = worker->data;
    if (--job->unreturned == 0) {
        job->done(job);
    }
}

void td_job_start(td_server *server, td_job *job)
{
    size_t count = TD_MAX(TD_MIN(job->part_count, width(server)), 1);
    job->next_part = 0;
    job->working = job->unreturned = count;
    for (size_t i = 0; i < count; i++) {
        job->workers[i].data = job;
        uv_queue_work(&server->loop, &job->workers[i], work, after_work);
    }
}

typedef struct disposal {
    uv_work_t worker;
    void (*release)(void *garbage);
    void *garbage;
    size_t size;
} disposal;

static void dispose(uv_work_t *worker)
{
    disposal *self = worker->data;
    self->release(self->garbage);
}

static void after_dispose(uv_work_t *worker, int status)
{
    (void)status;
    td_server *server = worker->loop->data;
    disposal *self = worker->data;
    if (self->size > 0) {
        server->garbage_size -= self->size;
        td_condition_signal(&server->room, &server->signalled);
    }
    td_free(&server->memory, self, sizeof *self);
}

/* The budget has the bytes back at once, so the spiller drops no more than it needs and no write is
 * refused for them. If the pool has fallen so far behind that they are in use twice, the loop
 * helps. */
void td_jobs_dispose(void *context, void (*release)(void *garbage), void *garbage, size_t size)
{
    td_server *server = context;
    bool now = server->stopping || (size > 0 && td_garbage_is_in_the_way(server, 0));
    disposal *self = now ? NULL : td_alloc(&server->memory, sizeof *self);
    if (!self) {
        release(garbage);
        return;
    }
    *self = (disposal){.worker.data = self, .release = release, .garbage = garbage, .size = size};
    server->garbage_size += size;
    uv_queue_work(&server->loop, &self->worker, dispose, after_dispose);
}

void td_jobs_dispose_later(void *context, void (*release)(void *garbage), void *garbage)
{
    td_jobs_dispose(context, release, garbage, 0);
}
