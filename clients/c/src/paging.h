/* Requests and results that are too large for one message. */
#ifndef TD_CLIENT_PAGING_H
#define TD_CLIENT_PAGING_H

#include "client/request.h"

/* What a page aims at: well within max_message, and no great burden on the daemon's memory. */
static inline size_t td_page_bytes(size_t max_message)
{
    return TD_MIN(max_message / 2, 64 * TD_MIB);
}

/* Each is called when the whole was refused, with that refusal in `err`, which stands if pages
 * cannot help. */
td_code td_write_in_pages(td_reading *reading, td_wait *wait, td_answer answer, td_error *err);
td_code td_read_in_pages(td_reading *reading, td_wait *wait, td_reply **reply, td_error *err);

#endif
