#include "client/scratch.h"

#define SCRATCH_LEAST (64 * TD_KIB)

/* Half types come back twice as wide. Pages that are never touched cost nothing. */
#define RESULT_GROWTH 2

/* Leaves the link with no scratch memory if either side cannot have it. */
static td_code replace(td_link *link, size_t size, td_wait *wait, td_error *err)
{
    td_shared_memory_free(&link->scratch);
    if (!td_shared_memory_new(&link->scratch, "tensord-scratch", td_round_up(size, TD_MIB))) {
        return TD_OK;
    }
    td_packer packer;
    msgpack_object nothing;
    td_chore_start(link, &packer, "open_scratch", 0);
    td_code code = td_chore_call(link, &packer, link->scratch.fd, wait, &nothing, err);
    if (code != TD_OK) {
        td_shared_memory_free(&link->scratch);
    }
    return td_is_refusal(code, wait) ? TD_OK : code;
}

td_code td_scratch_stage(td_link *link, const td_draft *draft, td_wait *wait, bool *staged,
                         td_error *err)
{
    *staged = false;
    if (draft->lent < SCRATCH_LEAST || !(link->features & TD_FEATURE_SCRATCH)) {
        return TD_OK;
    }
    size_t count = 0, end = 0;
    const td_loan *loans = td_draft_loans(draft, &count);
    size_t needed = RESULT_GROWTH * (draft->lent + count * td_scratch_offset(1));
    if (link->scratch.size < needed) {
        TD_TRY(replace(link, needed, wait, err));
    }
    *staged = link->scratch.data != NULL;
    for (size_t i = 0; *staged && i < count; i++) {
        size_t offset = td_scratch_offset(end);
        memcpy(link->scratch.data + offset, loans[i].data, loans[i].size);
        end = offset + loans[i].size;
    }
    return TD_OK;
}
