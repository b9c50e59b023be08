/* The mean of each step of a metric, across workers, as a chart draws it: the last, the lowest and
 * the highest of them. They are kept as steps rise, and otherwise searched for. */
#ifndef TD_QUERY_STEP_MEANS_H
#define TD_QUERY_STEP_MEANS_H

#include "query/metric_reader.h"

typedef struct td_step_mean {
    double mean;
    int64_t step;
} td_step_mean;

/* Of equal means the earliest step counts. Both are infinite if no step has a mean. */
typedef struct td_mean_extremes {
    td_step_mean low, high;
} td_mean_extremes;

typedef struct td_step_means {
    td_digest last;           /* of the greatest step; of its ranges only that step is kept up */
    td_mean_extremes earlier; /* of the steps before it */
    bool known;               /* whether those two hold */

    /* What a search need not look at again: the steps that every worker had left behind. */
    td_mean_extremes settled;
    int64_t settled_before;
} td_step_means;

#define TD_NO_MEANS ((td_mean_extremes){{INFINITY, 0}, {-INFINITY, 0}})

/* Those of no rows if `known`, and otherwise of rows that nothing is known of. */
td_step_means td_step_means_blank(bool known);

/* Takes the next rows. One that comes after a greater step leaves the means unknown. */
void td_step_means_add(td_step_means *means, const int64_t *steps, const double *values,
                       size_t count);

/* Of all the steps, which are known. */
td_mean_extremes td_step_means_extremes(const td_step_means *means);

void td_mean_extremes_merge(td_mean_extremes *into, td_mean_extremes other);

/* Makes them known, from the reader's rows: at least one, with values. It reads only the leaves
 * whose digests allow a new extreme. Steps before `frontier` are not expected to get more rows. */
td_code td_step_means_search(td_step_means *means, td_metric_reader *reader, int64_t frontier,
                             td_arena *arena, td_error *err);

#endif
