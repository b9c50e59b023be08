/* A pinned view: the rows that a buffer held at one instant, kept for a client that reads them in
 * pages. A read of it borrows its rows, so it lasts until its last response has left. */
#ifndef TD_DAEMON_PINNED_H
#define TD_DAEMON_PINNED_H

#include "base/list.h"
#include "store/hold.h"

/* Where its rows that are not at rest lie. See calls/views.c. */
typedef enum td_pinned_place {
    TD_PINNED_IN_MEMORY,
    TD_PINNED_MOVING,
    TD_PINNED_STUCK, /* in memory, since the disk would not take them */
    TD_PINNED_MOVED,
} td_pinned_place;

typedef struct td_pinned {
    td_list link; /* among its connection's, until it ends */
    int64_t number;
    size_t references;
    td_arena arena;
    td_hold hold;
    td_str name, episode;
    char id[TD_ID_SIZE];
    size_t bytes; /* as in the buffer's info */

    td_pinned_place place;
    size_t pin_users; /* of `hold.pin`: itself until its rows have moved, and reads begun before */
    double moved_at;
    td_fetch *fetch; /* owns the file that they move to */
} td_pinned;

/* A share of a view. {0} is none. */
typedef struct td_pinned_use {
    td_pinned *view;
    td_pin *pin; /* NULL if it uses none of the buffer's memory */
} td_pinned_use;

/* Of all the entry's rows. It is in no list, and lasts until td_pinned_end. */
td_code td_pinned_new(td_entry *entry, td_budget *budget, td_pinned **view, td_error *err);
void td_pinned_end(td_pinned *view);
void td_pinned_end_all(td_list *views);

td_pinned_use td_pinned_use_begin(td_pinned *view);
void td_pinned_use_end(td_pinned_use *use);

/* From now on it reads `copy`: its rows from `first` on, which its arena has. */
void td_pinned_leave_memory(td_pinned *view, int64_t first, const td_part *copy);

#endif
