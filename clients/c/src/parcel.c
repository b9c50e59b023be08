#include "client/parcel.h"

#include <sys/resource.h>

#include "base/files.h"

#define LEAST_PARCEL (16 * TD_MIB)

static bool pays(const td_link *link, const td_draft *draft, const td_wait *wait, size_t size)
{
    struct rlimit limit; /* passing it would raise SIGXFSZ */
    return draft->borrowed_size > LEAST_PARCEL && td_method_takes_parcels(draft->method) &&
           link->features & TD_FEATURE_PARCELS && link->mapping && !wait->brief &&
           getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

/* It writes and does not map, so there are no page tables to fill, and none for a forked child to
 * keep. Memory that runs out is no failure, and leaves `filled` false. */
static td_code fill(int fd, const td_draft *draft, td_wait *wait, bool *filled, td_error *err)
{
    size_t count = 0, end = 0;
    const td_borrowed *borrowed = td_draft_borrowed(draft, &count);
    for (size_t i = 0; i < count; i++) {
        size_t offset = td_scratch_offset(end);
        for (size_t done = 0; done < borrowed[i].size; done += TD_COPY_STEP) {
            TD_TRY(td_wait_yield(wait, err));
            if (!td_write_at(fd, (const char *)borrowed[i].data + done,
                             TD_MIN(borrowed[i].size - done, TD_COPY_STEP), offset + done)) {
                return TD_OK;
            }
        }
        end = offset + borrowed[i].size;
    }
    *filled = true;
    return TD_OK;
}

td_code td_parcel_stage(td_link *link, const td_draft *draft, td_wait *wait, bool *staged,
                        td_error *err)
{
    size_t size = td_draft_staged_size(draft);
    if (!pays(link, draft, wait, size)) {
        return TD_OK;
    }
    td_packer packer;
    msgpack_object nothing;
    td_own_request_start(link, &packer, "open_parcel", 1);
    td_pack_uint(&packer, size);
    td_code code = td_own_request_call(link, &packer, -1, wait, &nothing, err);
    bool filled = false;
    if (code == TD_OK && link->inbox.descriptor_count == 1) {
        code = fill(link->inbox.descriptors[0], draft, wait, &filled, err);
    }
    if (filled) {
        td_own_request_start(link, &packer, "seal_parcel", 0);
        code = td_own_request_call(link, &packer, -1, wait, &nothing, err);
        *staged = code == TD_OK;
    }
    if (code != TD_OK && !td_is_refusal(code, wait)) {
        return code;
    }
    link->has_parcel = true;
    if (!*staged) {
        td_parcel_close(link);
    }
    return TD_OK;
}

/* The socket has room for this, since the daemon has read all else. */
void td_parcel_close(td_link *link)
{
    if (link->has_parcel) {
        link->has_parcel = false;
        td_link_nudge(link, "close_parcel");
    }
}
