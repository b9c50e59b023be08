/* One pass over the rows that a series selects, which reads only the leaves that it must.
 *
 * Steps and times are both handled as *keys*: int64 numbers in the same order as x. */
#ifndef TD_QUERY_SERIES_WALK_H
#define TD_QUERY_SERIES_WALK_H

#include "query/kernels.h"
#include "query/series.h"

/* A section or leaf that has a digest, and may hold selected rows. */
typedef struct td_series_stretch {
    const td_digest *digest;
    td_key_range keys; /* its selected keys are within these */
    bool whole;        /* every row is selected, so both ends are keys of theirs */
} td_series_stretch;

/* The selected rows of a leaf: at least one. */
typedef struct td_series_batch {
    const int64_t *keys;
    const double *values;
    size_t count;
} td_series_batch;

typedef struct td_series_walk td_series_walk;
struct td_series_walk {
    td_metric_reader *reader;
    const td_series_options *options;
    const td_arena *arena; /* the walk ends early once it is unwanted */
    bool backward, with_values;

    /* Returns whether the digest was enough. If not, the stretch is opened. */
    bool (*take_stretch)(td_series_walk *walk, const td_series_stretch *stretch);
    td_code (*take_batch)(td_series_walk *walk, td_series_batch batch, td_error *err);
};

td_code td_series_walk_run(td_series_walk *walk, td_error *err);

#endif
