#include "client/scratch.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "client/client.h"
#include "client/trays.h"

#define SCRATCH_LEAST (64 * TD_KIB)

/* Half types come back twice as wide. Pages that are never touched cost nothing. */
#define RESULT_GROWTH 2

/* A connection keeps its scratch memory, which counts towards max_memory. */
#define MOST_FOR_ROWS (16 * TD_MIB)
#define PART_OF_MEMORY 256

/* The parties' values of this size push each other out of the cache before the daemon reads them.
 */
#define LEAST_PAST_CACHE (4 * TD_MIB)

/* New pages cost more than the socket, so rows use scratch memory from their second write on. */
static bool pays_for_rows(td_link *link, const td_draft *draft)
{
    return draft->method->flags & TD_STORES_ROWS && link->features & TD_FEATURE_SCRATCH_ROWS &&
           draft->borrowed_size <= TD_MIN(MOST_FOR_ROWS, link->max_memory / PART_OF_MEMORY) &&
           td_draft_size(draft) <= link->client->max_message && link->large_write_count++ > 0;
}

/* Spares reading the old bytes of `target`, which is aligned, into the cache. */
static void copy_past_cache(char *target, const char *source, size_t size)
{
    size_t done = 0;
#ifdef __SSE2__
    for (; done + sizeof(__m128i) <= size; done += sizeof(__m128i)) {
        _mm_stream_si128((void *)(target + done), _mm_loadu_si128((const void *)(source + done)));
    }
    _mm_sfence();
#endif
    memcpy(target + done, source + done, size - done);
}

static td_code copy_borrowed(const td_draft *draft, char *target, td_wait *wait, td_error *err)
{
    bool past_cache =
        draft->method->id == TD_METHOD_ALLREDUCE && draft->borrowed_size >= LEAST_PAST_CACHE;
    size_t count = 0, end = 0;
    const td_borrowed *borrowed = td_draft_borrowed(draft, &count);
    for (size_t i = 0; i < count; i++) {
        size_t offset = td_scratch_offset(end);
        for (size_t done = 0; done < borrowed[i].size; done += TD_COPY_STEP) {
            TD_TRY(done == 0 ? TD_OK : td_wait_yield(wait, err));
            const char *source = (const char *)borrowed[i].data + done;
            size_t size = TD_MIN(borrowed[i].size - done, TD_COPY_STEP);
            if (past_cache) {
                copy_past_cache(target + offset + done, source, size);
            } else {
                memcpy(target + offset + done, source, size);
            }
        }
        end = offset + borrowed[i].size;
    }
    return TD_OK;
}

/* The result is written over the value, and in a tray it need not be copied out. */
static td_code stage_in_tray(td_link *link, const td_draft *draft, td_wait *wait,
                             td_staging *staging, td_error *err)
{
    TD_TRY(td_trays_prepare(link, wait, err));
    td_tray_room room = td_tray_start_filling(link, td_draft_staged_size(draft));
    if (!room.data) {
        return TD_OK;
    }
    td_code code = copy_borrowed(draft, room.data, wait, err);
    if (td_tray_end_filling(link, room)) {
        *staging = (td_staging){TD_EXT_TRAY, room.offset};
    }
    return code;
}

td_code td_scratch_stage(td_link *link, const td_draft *draft, td_wait *wait, td_staging *staging,
                         td_error *err)
{
    *staging = (td_staging){0};
    bool comes_back = draft->method->flags & TD_COLLECTIVE;
    if (draft->borrowed_size < SCRATCH_LEAST || !(link->features & TD_FEATURE_SCRATCH) ||
        !(comes_back || pays_for_rows(link, draft))) {
        return TD_OK;
    }
    size_t needed =
        (comes_back ? RESULT_GROWTH : 1) * (td_draft_staged_size(draft) + td_scratch_offset(1));
    /* A result that outgrows its tray comes in the message. */
    if (draft->method->id == TD_METHOD_ALLREDUCE && needed <= link->client->max_message) {
        TD_TRY(stage_in_tray(link, draft, wait, staging, err));
    }
    if (staging->ext_type) {
        return TD_OK;
    }
    if (link->scratch.size < needed) {
        /* A write that may not wait long must not spend its patience on this. */
        TD_TRY(wait->brief ? TD_OK
                           : td_link_share(link, "open_scratch", &link->scratch,
                                           td_round_up(needed, TD_MIB), wait, err));
    }
    if (link->scratch.size < needed) {
        return TD_OK;
    }
    staging->ext_type = TD_EXT_SCRATCH;
    return copy_borrowed(draft, link->scratch.data, wait, err);
}
