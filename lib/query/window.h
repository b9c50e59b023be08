/* Windows: the rows around each of some rows, as one more axis. */
#ifndef TD_QUERY_WINDOW_H
#define TD_QUERY_WINDOW_H

#include "query/episodes.h"

typedef enum td_edge {
    TD_EDGE_SKIP,
    TD_EDGE_REPEAT,
    TD_EDGE_ZERO,
} td_edge;

/* The offsets from `start` up to `stop`. {0} is no window. */
typedef struct td_window {
    int64_t start, stop;
    td_edge edge;
} td_window;

/* Both fail with `invalid`. */
td_code td_window_check(td_window window, td_error *err);
td_code td_edge_parse(td_str name, td_edge *edge, td_error *err);

static inline int64_t td_window_length(td_window window)
{
    return window.stop - window.start;
}

static inline bool td_window_is_whole(td_window window, td_neighbours around)
{
    return around.at + window.start >= 0 && around.at + window.stop <= around.count;
}

/* The places of some windows, one window after another. */
typedef struct td_window_picks {
    td_window window;
    int64_t dims[2];  /* how many windows, and their length */
    int64_t *indices; /* where a place is missing, of the nearest row */
    bool *mask;       /* true where it is not */
} td_window_picks;

static inline size_t td_window_picks_count(const td_window_picks *picks)
{
    return (size_t)(picks->dims[0] * picks->dims[1]);
}

/* Fills in `picks` for its window, around each of `count` rows. Indices count from the first of the
 * rows `held`, whose neighbours are adjacent if `episodes` is NULL. Under TD_EDGE_SKIP, a window
 * that is not whole is `range`. */
td_code td_window_pick(td_window_picks *picks, const td_episodes *episodes, td_row_range held,
                       const int64_t *indices, size_t count, size_t max_size, td_arena *arena,
                       td_error *err);

/* Makes windows of `rows`, which are a gather's own copies of the rows picked. */
td_code td_window_shape(const td_window_picks *picks, td_arena *arena, td_value *rows,
                        td_error *err);

#endif
