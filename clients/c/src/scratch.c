#include "client/scratch.h"

#include "client/client.h"

#define SCRATCH_LEAST (64 * TD_KIB)

/* Half types come back twice as wide. Pages that are never touched cost nothing. */
#define RESULT_GROWTH 2

/* A connection keeps its scratch memory, which counts towards max_memory. */
#define MOST_FOR_ROWS (16 * TD_MIB)
#define PART_OF_MEMORY 256

/* New pages cost more than the socket, so rows use scratch memory from their second write on. */
static bool pays_for_rows(td_link *link, const td_draft *draft)
{
    return draft->method->flags & TD_STORES_ROWS && link->features & TD_FEATURE_SCRATCH_ROWS &&
           draft->borrowed_size <= TD_MIN(MOST_FOR_ROWS, link->max_memory / PART_OF_MEMORY) &&
           td_draft_size(draft) <= link->client->max_message && link->large_write_count++ > 0;
}

td_code td_scratch_stage(td_link *link, const td_draft *draft, td_wait *wait, bool *staged,
                         td_error *err)
{
    *staged = false;
    bool comes_back = draft->method->flags & TD_COLLECTIVE;
    if (draft->borrowed_size < SCRATCH_LEAST || !(link->features & TD_FEATURE_SCRATCH) ||
        !(comes_back || pays_for_rows(link, draft))) {
        return TD_OK;
    }
    size_t count = 0, end = 0;
    const td_borrowed *borrowed = td_draft_borrowed(draft, &count);
    size_t needed =
        (comes_back ? RESULT_GROWTH : 1) * (td_draft_staged_size(draft) + td_scratch_offset(1));
    if (link->scratch.size < needed) {
        /* A write that may not wait long must not spend its patience on this. */
        TD_TRY(wait->brief ? TD_OK
                           : td_link_share(link, "open_scratch", &link->scratch,
                                           td_round_up(needed, TD_MIB), wait, err));
    }
    *staged = link->scratch.size >= needed;
    for (size_t i = 0; *staged && i < count; i++) {
        size_t offset = td_scratch_offset(end);
        for (size_t done = 0; done < borrowed[i].size; done += TD_COPY_STEP) {
            TD_TRY(done == 0 ? TD_OK : td_wait_yield(wait, err));
            memcpy(link->scratch.data + offset + done, (const char *)borrowed[i].data + done,
                   TD_MIN(borrowed[i].size - done, TD_COPY_STEP));
        }
        end = offset + borrowed[i].size;
    }
    return TD_OK;
}
