/* What a reduction knows of some cells after some of their rows. Summaries of consecutive rows
 * merge, and the last one gives the result. */
#ifndef TD_QUERY_SUMMARY_H
#define TD_QUERY_SUMMARY_H

#include "query/kernels.h"
#include "query/result.h"

/* The most cells of one block or call, and the most bytes that a summary needs for each. */
#define TD_SUMMARY_CELLS ((size_t)2048)
#define TD_SUMMARY_CELL_MAX 32

/* What is computed, and from what. */
typedef struct td_statistic {
    td_op op;       /* not quantile */
    td_dtype dtype; /* real: a complex number is two cells side by side */
    bool paired;    /* the elements are halves of complex numbers */
    bool skip_nan;  /* false unless they are floats */
} td_statistic;

/* One of each for every cell, or NULL where the statistic has no use for it. */
typedef struct td_summary {
    td_whole *whole; /* the sum or extreme of integers, where `value` could not hold it exactly */
    double *value;   /* the sum or extreme; for a variance, a centre near the mean */
    double *count;   /* of the elements that were not skipped */
    double *offset;  /* of the mean from the centre */
    double *squares; /* the sum of squared deviations from the mean */
    int64_t *index;  /* the row of the extreme */
} td_summary;

/* A multiple of 16. */
size_t td_summary_size(const td_statistic *statistic, size_t cells);
td_summary td_summary_in(const td_statistic *statistic, size_t cells, void *memory);

/* The same summary, from `cell` on. */
td_summary td_summary_from(const td_summary *summary, size_t cell);

/* The most that a block may hold. */
typedef struct td_cell_block_limits {
    size_t width, elements;
} td_cell_block_limits;

td_cell_block_limits td_summary_block_limits(const td_statistic *statistic);

/* Summarises a block of the statistic's dtype, whose groups start at row `first_row` of theirs.
 * Given the summary that it will be merged into, it looks only for indices that will be kept. */
void td_summarize(const td_statistic *statistic, const td_cell_block *block, size_t first_row,
                  const td_summary *earlier, const td_summary *summary);

void td_summary_copy(const td_summary *into, const td_summary *from, size_t cells);
void td_summary_merge(const td_statistic *statistic, const td_summary *into,
                      const td_summary *later, size_t cells);

/* Stores the results, in td_result_dtype, and spoils the summary. False if a cell has no result:
 * its integer sum does not fit, or it has no elements and the dtype has no NaN. */
bool td_summary_store(const td_statistic *statistic, const td_summary *summary, size_t cells,
                      void *target);

static inline bool td_op_seeks_least(td_op op)
{
    return op == TD_OP_MIN || op == TD_OP_ARGMIN;
}

/* Whether the extreme of a cell of `later` replaces the one in `earlier`. A tie keeps the first. */
static inline bool td_summary_beats(td_op op, const td_summary *later, const td_summary *earlier,
                                    size_t cell)
{
    if (later->count[cell] == 0 || earlier->count[cell] == 0) {
        return later->count[cell] > 0;
    }
    if (later->whole && earlier->whole) {
        td_whole challenger = later->whole[cell], holder = earlier->whole[cell];
        return td_op_seeks_least(op) ? challenger < holder : challenger > holder;
    }
    double challenger = later->value[cell], holder = earlier->value[cell];
    return !isnan(holder) && (isnan(challenger) ||
                              (td_op_seeks_least(op) ? challenger < holder : challenger > holder));
}

#endif
