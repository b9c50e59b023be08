/* The check and the staging of each type of effect that a journal gives back. For store/replay.c.
 */
#ifndef TD_STORE_REPLAY_STAGE_H
#define TD_STORE_REPLAY_STAGE_H

#include "store/overflow.h"
#include "store/stage.h"

struct td_replay {
    td_store *store;
    td_arena arena;
    td_intmap entries; /* by key */
    td_limits limits;  /* this and `memory_limit` are put back at the end */
    size_t memory_limit;
    td_overflow *overflow; /* or NULL */
};

/* Fails if the effect does not fit what came before it. The caller applies or abandons the change.
 */
td_code td_replay_stage(td_replay *replay, td_change *change, const td_effect *effect,
                        td_error *err);

#endif
