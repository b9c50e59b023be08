/* Gives the memory that malloc holds, and nothing uses, back to the system. */
#ifndef TD_DAEMON_PROCESS_RECLAIM_H
#define TD_DAEMON_PROCESS_RECLAIM_H

#include <uv.h>

#include "base/memory.h"

typedef struct td_reclaim {
    uv_check_t activity;
    uv_timer_t timer;
    uv_work_t worker;
    const td_budget *budget;
    const size_t *mapped; /* the part of the budget's use that is not malloc's */
    int64_t settled;      /* the surplus that no trim could remove */
    int64_t used_before;  /* the latest trim */
    bool trimming;
} td_reclaim;

/* Before any other thread allocates. */
void td_reclaim_tune_malloc(size_t max_memory);

/* It looks a moment after the loop has been busy, and never wakes one that stays idle. The caller
 * closes both handles. */
void td_reclaim_start(td_reclaim *reclaim, uv_loop_t *loop, const td_budget *budget,
                      const size_t *mapped);

#endif
