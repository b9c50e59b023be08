/* The positions that a read means, worked out in the client so that it can be paged. */
#ifndef TD_CLIENT_SELECTION_H
#define TD_CLIENT_SELECTION_H

#include "client/draft.h"

/* The rows that a buffer holds. */
typedef struct td_held_rows {
    int64_t first, size;
} td_held_rows;

typedef struct td_selection {
    int64_t count;            /* of rows in the result, repeats included */
    int64_t width;            /* the stored rows that make up each: a window's, or 1 */
    int64_t start, step;      /* unless there are `positions` */
    const int64_t *positions; /* NULL or one for each row */
    const int64_t *repeats;   /* NULL, or one for all, or one for each row */
    size_t repeat_count;
    int64_t row, copy; /* where td_selection_next is */
} td_selection;

/* Of `values`, `gather`, `tail` or `drain`. It lives in the reading's arena. */
td_code td_selection_make(td_reading *reading, td_held_rows held, td_selection *selection,
                          td_error *err);

static inline bool td_selection_is_run(const td_selection *selection)
{
    return selection->step == 1 && !selection->positions && !selection->repeats;
}

/* To be called at most `count` times. */
int64_t td_selection_next(td_selection *selection);

#endif
