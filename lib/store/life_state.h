/* How a run keeps its life, for this room's sources. */
#ifndef TD_STORE_LIFE_STATE_H
#define TD_STORE_LIFE_STATE_H

#include "store/state.h"

/* One block with all that it points to, which each change replaces. */
typedef struct td_kept_life {
    td_run_life life;
    td_holder_signs *signs; /* one for each holder */
    td_list held_link;
    td_run *run;
    td_attrset *attrs; /* that the run is to get, while this is only staged */
    size_t size;
} td_kept_life;

/* Never NULL, even for no run. */
const td_run_life *td_run_life_of(const td_run *run);

static inline bool td_run_is_held(const td_run *run)
{
    return run->life && !td_list_empty(&run->life->held_link);
}

/* The run is at least prepared. With `writes_attr`, the attr "status" follows, and no other effect
 * of the change gives the run attrs. It stages nothing if nothing would change. */
td_code td_stage_life(td_change *change, td_run *run, const td_run_life *life, bool writes_attr,
                      td_error *err);

/* The same for an effect from the disk, which it checks. */
td_code td_stage_life_effect(td_change *change, const td_life_effect *given, td_error *err);

/* Gives `life` a copy of a list, with `more` items at its end for the caller to fill. */
td_code td_life_edit(td_change *change, td_run_life *life, td_life_list_id list, size_t more,
                     void *items, td_error *err);

/* A whole life as an effect that stands alone. NULL when memory has run out. */
const td_life_effect *td_life_capture(const td_run *run, td_arena *arena);

void td_life_free(td_store *store, td_kept_life *kept);

#endif
