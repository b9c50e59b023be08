#include "client/scratch.h"

#define SCRATCH_LEAST (64 * TD_KIB)

/* Half types come back twice as wide. Pages that are never touched cost nothing. */
#define RESULT_GROWTH 2

td_code td_scratch_stage(td_link *link, const td_draft *draft, td_wait *wait, bool *staged,
                         td_error *err)
{
    *staged = false;
    if (draft->borrowed_size < SCRATCH_LEAST || !(link->features & TD_FEATURE_SCRATCH)) {
        return TD_OK;
    }
    size_t count = 0, end = 0;
    const td_borrowed *borrowed = td_draft_borrowed(draft, &count);
    size_t needed = RESULT_GROWTH * (draft->borrowed_size + count * td_scratch_offset(1));
    if (link->scratch.size < needed) {
        TD_TRY(td_link_share(link, "open_scratch", &link->scratch, td_round_up(needed, TD_MIB),
                             wait, err));
    }
    *staged = link->scratch.data != NULL;
    for (size_t i = 0; *staged && i < count; i++) {
        size_t offset = td_scratch_offset(end);
        memcpy(link->scratch.data + offset, borrowed[i].data, borrowed[i].size);
        end = offset + borrowed[i].size;
    }
    return TD_OK;
}
