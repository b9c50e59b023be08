/* A thread that runs one job at a time for the loop. libuv's pool is not used, because queries may
 * fill it, and because a clean stop has to wait for a job without running the loop. */
#ifndef TD_DAEMON_WORKER_H
#define TD_DAEMON_WORKER_H

#include <stdbool.h>
#include <uv.h>

#include "base/error.h"

typedef void (*td_worker_step)(void *context);

typedef struct td_worker {
    uv_async_t wake; /* its data is the context */
    uv_thread_t thread;
    uv_sem_t submitted, finished;
    td_worker_step job, done;
    bool started, busy;
} td_worker;

/* Unless it fails, `wake` has to be closed after td_worker_stop. */
td_code td_worker_start(td_worker *worker, uv_loop_t *loop, void *context, td_error *err);

/* Runs `job` on the thread, and then `done` on the loop. The worker is not busy. */
void td_worker_submit(td_worker *worker, td_worker_step job, td_worker_step done);

/* Blocks until the worker is not busy, and runs `done` for each job on the way. */
void td_worker_wait(td_worker *worker);

void td_worker_stop(td_worker *worker);

#endif
