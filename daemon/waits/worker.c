#include "daemon/waits/worker.h"

static void run_jobs(void *argument)
{
    td_worker *worker = argument;
    for (uv_sem_wait(&worker->submitted); worker->job; uv_sem_wait(&worker->submitted)) {
        worker->job(worker->wake.data);
        uv_sem_post(&worker->finished);
        uv_async_send(&worker->wake);
    }
}

static void finish(td_worker *worker)
{
    worker->busy = false;
    worker->done(worker->wake.data);
}

static void on_wake(uv_async_t *wake)
{
    td_worker *worker = TD_OWNER(wake, td_worker, wake);
    if (uv_sem_trywait(&worker->finished) == 0) {
        finish(worker);
    }
}

static void end_thread(td_worker *worker)
{
    worker->job = NULL;
    uv_sem_post(&worker->submitted);
    uv_thread_join(&worker->thread);
}

td_code td_worker_start(td_worker *worker, uv_loop_t *loop, void *context, td_error *err)
{
    *worker = (td_worker){.wake.data = context};
    uv_sem_init(&worker->submitted, 0);
    uv_sem_init(&worker->finished, 0);
    int status = uv_thread_create(&worker->thread, run_jobs, worker);
    if (status == 0 && (status = uv_async_init(loop, &worker->wake, on_wake)) != 0) {
        end_thread(worker);
    }
    if (status != 0) {
        return td_fail(err, TD_ERR_LIMIT, "cannot start a thread: %s", uv_strerror(status));
    }
    worker->started = true;
    return TD_OK;
}

void td_worker_submit(td_worker *worker, td_worker_step job, td_worker_step done)
{
    worker->job = job;
    worker->done = done;
    worker->busy = true;
    uv_sem_post(&worker->submitted);
}

void td_worker_wait(td_worker *worker)
{
    while (worker->busy) {
        uv_sem_wait(&worker->finished);
        finish(worker);
    }
}

void td_worker_stop(td_worker *worker)
{
    end_thread(worker);
    uv_sem_destroy(&worker->submitted);
    uv_sem_destroy(&worker->finished);
}
