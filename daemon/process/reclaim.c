#include "daemon/process/reclaim.h"

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/system.h"

#define LOOK_MS 250
#define WORTH_A_TRIM ((int64_t)(4 * TD_MIB))
#define GLIBC_MOST_THRESHOLD (32 * TD_MIB)

#ifdef __GLIBC__

/* With an arena for each thread, one could not use what another had freed, and malloc_trim leaves
 * the free end of every arena but the first. And glibc raises its thresholds until it keeps up to
 * 64 MiB for reuse, which is too much of a small limit. */
void td_reclaim_tune_malloc(size_t max_memory)
{
    mallopt(M_ARENA_MAX, 1);
    if (max_memory / 16 < GLIBC_MOST_THRESHOLD) {
        mallopt(M_MMAP_THRESHOLD, (int)(max_memory / 32));
        mallopt(M_TRIM_THRESHOLD, (int)(max_memory / 16));
    }
}

static void trim(uv_work_t *worker)
{
    (void)worker;
    malloc_trim(0);
}

#else

/* Other allocators give memory back by themselves. */
void td_reclaim_tune_malloc(size_t max_memory)
{
    (void)max_memory;
}

static void trim(uv_work_t *worker)
{
    (void)worker;
}

#endif

static int64_t in_use(const td_reclaim *reclaim)
{
    return (int64_t)(reclaim->budget->used - *reclaim->mapped);
}

/* Resident memory, less that of files. Negative if it cannot be read. */
static int64_t resident(void)
{
    char text[128], *next = text;
    td_read_short_file("/proc/self/statm", text, sizeof text);
    int64_t pages[3]; /* all, resident, and of files */
    for (size_t i = 0; i < TD_COUNT(pages); i++) {
        pages[i] = strtoll(next, &next, 10);
    }
    return text[0] ? (pages[1] - pages[2]) * getpagesize() : -1;
}

/* The trim may have missed what was freed while it ran, so that does not count as settled. */
static void after_trim(uv_work_t *worker, int status)
{
    (void)status;
    td_reclaim *reclaim = worker->data;
    reclaim->settled = resident() - TD_MAX(reclaim->used_before, in_use(reclaim));
    reclaim->trimming = false;
}

static void look(uv_timer_t *timer)
{
    td_reclaim *reclaim = timer->data;
    int64_t size = resident(), used = in_use(reclaim);
    if (size < 0 || reclaim->trimming) {
        return;
    }
    reclaim->settled = TD_MIN(reclaim->settled, size - used);
    if (size - used > reclaim->settled + WORTH_A_TRIM) {
        reclaim->used_before = used;
        reclaim->trimming = uv_queue_work(timer->loop, &reclaim->worker, trim, after_trim) == 0;
    }
}

/* When the timer itself has woken the loop, it is still active here. */
static void on_activity(uv_check_t *check)
{
    td_reclaim *reclaim = check->data;
    if (!uv_is_active((uv_handle_t *)&reclaim->timer)) {
        uv_timer_start(&reclaim->timer, look, LOOK_MS, 0);
    }
}

void td_reclaim_start(td_reclaim *reclaim, uv_loop_t *loop, const td_budget *budget,
                      const size_t *mapped)
{
    *reclaim = (td_reclaim){.budget = budget, .mapped = mapped};
    uv_check_init(loop, &reclaim->activity);
    uv_timer_init(loop, &reclaim->timer);
    reclaim->activity.data = reclaim->timer.data = reclaim->worker.data = reclaim;
    uv_check_start(&reclaim->activity, on_activity);
    uv_timer_start(&reclaim->timer, look, LOOK_MS, 0);
}
