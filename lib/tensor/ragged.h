/* Row splits: the bounds of consecutive runs, of which ragged dimensions are made. */
#ifndef TD_TENSOR_RAGGED_H
#define TD_TENSOR_RAGGED_H

#include "tensor/value.h"

static inline int64_t td_splits_length(td_splits splits, int64_t run)
{
    return splits.at[run + 1] - splits.at[run];
}

static inline int64_t td_splits_total(td_splits splits)
{
    return splits.at[splits.count] - splits.at[0];
}

/* Splits that are negative or decrease are `invalid`. */
td_code td_splits_check(td_splits splits, td_error *err);

/* Takes `size` numbers as the protocol has them: at least one, from 0, and never decreasing. */
td_code td_splits_from_bounds(const int64_t *bounds, size_t size, td_splits *splits, td_error *err);

/* Whether the first `levels` of both divide alike. */
bool td_splits_match(const td_splits *a, const td_splits *b, int levels);

/* A negative length is `invalid`, and a sum that overflows is `range`. */
td_code td_splits_from_lengths(const int64_t *lengths, size_t count, td_arena *arena,
                               td_splits *splits, td_error *err);

/* `count` runs of one length. */
td_code td_splits_uniform(int64_t count, int64_t length, td_arena *arena, td_splits *splits,
                          td_error *err);

/* The indices that repeat each run in place: the runs [0, 2) and [2, 3), repeated 2 and 1 times,
 * give 0 1 0 1 2. There is one count, or one for each run (else `shape`); none is negative (else
 * `invalid`). */
td_code td_splits_repeat_ranges(td_splits splits, const int64_t *repeats, size_t repeat_count,
                                td_arena *arena, int64_t **indices, size_t *count, td_error *err);

#endif
