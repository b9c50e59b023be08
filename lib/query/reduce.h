/* Reductions, in parts that may run on different threads at once. The answer does not depend on
 * which thread runs which part, or in what order. */
#ifndef TD_QUERY_REDUCE_H
#define TD_QUERY_REDUCE_H

#include "query/op.h"
#include "tensor/value.h"

typedef struct td_reduce_options {
    td_op op;
    bool all_axes;
    int64_t axis;
    bool skip_nan;
    const double *q; /* NULL when absent */
    size_t q_count;
    bool q_is_array;
} td_reduce_options;

typedef struct td_reduction td_reduction;

/* Checks the options and takes all the memory needed, in time that does not grow with the rows.
 * It copies `*rows` and `*options`, but what they point to must outlive the reduction. */
td_code td_reduction_plan(const td_array *rows, const td_reduce_options *options, size_t max_size,
                          td_arena *arena, td_reduction **reduction, td_error *err);

/* At least 1. Small work is one part. */
size_t td_reduction_part_count(const td_reduction *reduction);
void td_reduction_run_part(td_reduction *reduction, size_t part);

/* Once every part has run. The result lives in the plan's arena, and may borrow from the rows. */
td_code td_reduction_finish(td_reduction *reduction, td_value *result, td_error *err);

/* All of the above, on the calling thread. */
td_code td_reduce(const td_array *rows, const td_reduce_options *options, size_t max_size,
                  td_arena *arena, td_value *result, td_error *err);

#endif
