/* The rows that a read is of: a pinned view's, or else the entry's as they are now. */
#ifndef TD_DAEMON_READABLE_H
#define TD_DAEMON_READABLE_H

#include "daemon/calls/query.h"
#include "daemon/calls/views.h"

#define TD_COST_PER_PICK 64 /* a row picked at random is a cache miss, however small it is */

/* One of `entry` and `view` is NULL. */
typedef struct td_readable {
    td_entry *entry;
    td_pinned *view;
    td_standing held;
} td_readable;

/* The view that the option `view` names, or else the named entry, which must be of these kinds. */
td_code td_call_readable(td_call *call, unsigned kinds, td_readable *from, td_error *err);

/* As td_query_hold, with rows counted from the first that is held. */
td_code td_readable_hold(td_call *call, td_query *query, const td_readable *from, td_row_range rows,
                         int64_t picks, td_error *err);

/* The `cost` of a query that copies `count` scattered rows. */
size_t td_picking_cost(const td_source *source, double count);

#endif
