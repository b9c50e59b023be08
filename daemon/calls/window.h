/* The options `window` and `edge`, for the reads that pick rows. */
#ifndef TD_DAEMON_WINDOW_H
#define TD_DAEMON_WINDOW_H

#include "daemon/calls/query.h"
#include "query/window.h"

/* {0} if there is none. */
td_code td_call_window(td_call *call, td_window *window, td_error *err);

/* As td_window_pick, from the entry's rows as they are now. It may be postponed. */
td_code td_call_pick_windows(td_call *call, td_entry *entry, const int64_t *indices, size_t count,
                             td_window_picks *picks, td_error *err);

/* The windows of the query's source. */
td_code td_query_gather_windows(td_query *query, const td_window_picks *picks, td_value *rows,
                                td_error *err);

static inline td_value td_window_mask(const td_window_picks *picks)
{
    return td_value_dense(TD_BOOL, 2, picks->dims, picks->mask);
}

#endif
