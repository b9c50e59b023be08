/* A fold's running state for a stretch of elements of one array. */
#ifndef TD_QUERY_TALLY_H
#define TD_QUERY_TALLY_H

#include "query/result.h"

/* The most elements that one call takes. They stay in the first-level cache. */
#define TD_TALLY_BLOCK ((size_t)512)

/* The most bytes of state for each element. */
#define TD_TALLY_ELEMENT_MAX 24

/* The weights so far add up to total * 2^exponent. Weighted sums are held in the same unit, so
 * that no finite weight makes them overflow or vanish. Ordinary weights leave the exponent at 0. */
typedef struct td_weights {
    double total;
    int64_t exponent;
} td_weights;

/* What one contribution does, the same for all its elements. */
typedef struct td_tally_step {
    bool first;
    bool unweighted;
    double keep;    /* turns earlier sums into the present unit */
    double weight;  /* in the present unit */
    double earlier; /* the weight before it, likewise */
} td_tally_step;

/* Counts a contribution in `weights`, which mean nothing before the first. */
td_tally_step td_weights_add(td_weights *weights, double weight, bool first);

typedef struct td_tally {
    td_op op;
    td_dtype dtype; /* real: a complex number is two elements */
    size_t count;
    void *state; /* aligned as malloc's memory is */
} td_tally;

/* A multiple of 16, or SIZE_MAX. The states of whole blocks may lie side by side. */
size_t td_tally_size(td_op op, td_dtype dtype, size_t count);

/* For a sum of integers: whether adding `data` would give one that its dtype cannot hold. */
bool td_tally_would_overflow(const td_tally *tally, const char *data);

void td_tally_add(const td_tally *tally, const td_tally_step *step, const char *data);

/* These two are for a sum, min or max, whose tally may be of any length. The first sets every
 * element to the op's identity. The second folds in up to a block of elements, at `places`. */
void td_tally_clear(const td_tally *tally);
void td_tally_add_at(const td_tally *tally, const size_t *places, const char *data, size_t count);

/* Up to a block of integers or booleans. */
void td_tally_widen_wholes(td_dtype dtype, const char *data, size_t count, td_whole *wholes);

/* Stores the result, in td_result_dtype. False if an integer does not fit. */
bool td_tally_store(const td_tally *tally, const td_weights *weights, void *target);

#endif
