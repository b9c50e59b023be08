/* Work that would hold the loop runs on libuv's pool, over memory that nothing else changes. */
#ifndef TD_DAEMON_JOBS_H
#define TD_DAEMON_JOBS_H

#include "daemon/state.h"

#define TD_JOB_WORKERS_MAX 16

/* Work on fewer bytes than this is done on the loop, in well under a millisecond. */
#define TD_JOB_LEAST_COST (512 * TD_KIB)

typedef struct td_job td_job;
struct td_job {
    size_t part_count;                          /* may be 0 */
    void (*run_part)(td_job *job, size_t part); /* on the pool, several at once */
    void (*finish)(td_job *job);                /* optional; on the pool, after the last part */
    void (*done)(td_job *job);                  /* on the loop; it may free the job */

    const atomic_bool *unwanted; /* optional; once it is set, no part starts, nor does `finish` */

    atomic_size_t next_part, working;
    size_t unreturned;
    uv_work_t workers[TD_JOB_WORKERS_MAX];
};

void td_job_start(td_server *server, td_job *job);

/* Before the pool's first use. */
void td_jobs_size_pool(const td_server *server);

/* The store's dispose_mappings and dispose. */
void td_jobs_dispose_later(void *context, void (*release)(void *garbage), void *garbage);
void td_jobs_dispose(void *context, void (*release)(void *garbage), void *garbage, size_t size);

/* Whether taking this much more would pass max_memory until the garbage has been freed, which
 * signals the condition `room`. */
static inline bool td_garbage_is_in_the_way(const td_server *server, size_t size)
{
    return server->garbage_size > 0 &&
           server->memory.used + server->garbage_size + size > server->memory.limit;
}

#endif
