/* The priorities of a buffer's rows, in a ring that positions index, under a tree of their sums and
 * extremes. A sum is always computed afresh from its children, so rounding errors never build up.
 */
#ifndef TD_STORE_SUMTREE_H
#define TD_STORE_SUMTREE_H

#include "query/sample.h"

typedef struct td_sumtree {
    size_t capacity; /* a power of two */
    double highest;  /* that any row has had */
    double scale;    /* of the sums: below 1 once they could overflow */
    double *leaves;
    int depth;
    struct td_sum_group *levels[]; /* from the leaves' parents up to the root */
} td_sumtree;

/* A tree for at least `rows` rows, all with priority 0. NULL when memory has run out. */
td_sumtree *td_sumtree_create(td_budget *budget, int64_t rows);

/* NULL is harmless to both. */
void td_sumtree_free(td_budget *budget, td_sumtree *tree);
size_t td_sumtree_size(const td_sumtree *tree);

/* Replaces a tree that holds `size` rows from `first` by one for `rows`, or leaves it. */
bool td_sumtree_resize(td_budget *budget, td_sumtree **tree, int64_t first, int64_t size,
                       int64_t rows);

static inline double *td_sumtree_leaf(td_sumtree *tree, int64_t position)
{
    return &tree->leaves[(size_t)position & (tree->capacity - 1)];
}

/* The highest priority in it now. */
double td_sumtree_most(const td_sumtree *tree);

/* Brings the sums up to date, after these leaves were written. */
void td_sumtree_refresh(td_sumtree *tree, int64_t first, int64_t count);

/* Writes and refreshes. */
void td_sumtree_fill(td_sumtree *tree, int64_t first, int64_t count, double priority);

/* The same for rows that lie anywhere. The last of a repeated position counts. */
void td_sumtree_set(td_sumtree *tree, const int64_t *positions, const double *priorities,
                    size_t count);

/* Before any leaf goes above `tree->highest`. */
void td_sumtree_raise(td_sumtree *tree, double highest);

/* `first` is the position of the first row held. It leaves the tree as it was. */
td_code td_sumtree_sample(td_sumtree *tree, int64_t first, const td_sample_options *options,
                          size_t max_size, td_arena *arena, td_draws *draws, td_error *err);

#endif
