/* Folds: the running state of an accumulator, and the one-off fold of an allreduce round.
 * A contribution is a canonical value of one row (tensor/conform.h) of the fold's spec. */
#ifndef TD_QUERY_FOLD_H
#define TD_QUERY_FOLD_H

#include "query/op.h"
#include "tensor/conform.h"

/* Whether `op` can fold this spec, which may be unsettled: `invalid` for a ragged spec or an op
 * that accumulators lack, `dtype` for text or misplaced complex numbers. */
td_code td_fold_check_spec(const td_spec *spec, td_op op, td_error *err);

/* `invalid` unless the op takes weights and this one is finite and above 0. */
td_code td_fold_check_weight(td_op op, double weight, td_error *err);

/* td_conform for a contribution, with td_fold_check_spec. Where the spec leaves a dtype open,
 * mean, var and std take bare integers as float64. A ragged value is `invalid`. */
td_code td_fold_conform(const td_value *value, const td_spec *spec, td_op op,
                        const td_limits *limits, td_arena *arena, td_rows *row, td_error *err);

/* `state` has td_fold_state_size bytes, aligned as malloc's are, with no pointers in them. They
 * are stored on disk as they stand. While `count` is 0 they mean nothing, so a reset is cheap. */
typedef struct td_fold {
    const td_spec *spec; /* settled, unless `count` is 0 */
    td_op op;
    int64_t count;
    void *state;
} td_fold;

/* SIZE_MAX if it overflows. */
size_t td_fold_state_size(const td_spec *spec, td_op op);

/* Where the tallies of its arrays start (query/tally.h). */
char *td_fold_tallies(const td_fold *fold);

td_code td_fold_fail_overflow(td_dtype dtype, td_error *err);

/* `range` if adding `row` would overflow an integer sum. */
td_code td_fold_check_add(const td_fold *fold, const td_value *row, td_error *err);
void td_fold_add(td_fold *fold, const td_value *row, double weight);

/* A row-major copy of the result, with no row axis, in the arena. */
td_code td_fold_result(const td_fold *fold, td_arena *arena, td_value *result, td_error *err);

/* The result of folding `count` contributions in order, a cache-sized block at a time. */
td_code td_fold_all(const td_spec *spec, td_op op, const td_value *rows, const double *weights,
                    size_t count, td_arena *arena, td_value *result, td_error *err);

#endif
