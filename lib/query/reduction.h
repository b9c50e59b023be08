/* The inside of a reduction.
 *
 * Whatever its rank and layout, the array is seen as groups of rows of columns, in the order of
 * memory, and the rows are what is reduced. A part takes several small groups whole, or a piece of
 * a large one: a span of its columns in a chunk of its rows. If rows come in several chunks, each
 * part leaves a summary, and finishing merges them in order. Otherwise parts write the result
 * itself. */
#ifndef TD_QUERY_REDUCTION_H
#define TD_QUERY_REDUCTION_H

#include "query/quantile.h"
#include "query/reduce.h"
#include "query/summary.h"

struct td_reduction {
    td_array rows;
    bool all_axes;
    td_arena *arena;
    td_statistic statistic;
    td_quantiles quantiles;
    td_cell_block whole; /* all of the array */
    size_t cells;        /* of the result, for each q */

    size_t part_count;
    size_t part_groups; /* of a dense array; for quantiles, cells */
    size_t part_rows;   /* of a chunk; in a ragged array, each group counts as one more */
    size_t span, span_count, chunk_count;

    char *summaries; /* of all cells, one for each chunk */
    double *scratch; /* for quantiles: a group's rows for each part, or all rows if ragged */
    td_array result; /* in the order of memory, until it is finished */
    char *target;    /* its data; NULL if there is nothing to compute */
    atomic_bool cell_failed;
};

#endif
