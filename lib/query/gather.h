/* Picking rows. Like every query, these read immutable views and may run on any thread. `rows`
 * are canonical (tensor/conform.h). Results live in the arena, and one that would have more than
 * `max_size` bytes is refused with `limit` before it is allocated. */
#ifndef TD_QUERY_GATHER_H
#define TD_QUERY_GATHER_H

#include "tensor/stride.h"
#include "tensor/value.h"

/* One count for every row, or one for each. `counts` is NULL when the option is absent. */
typedef struct td_repeats {
    const int64_t *counts;
    size_t count;
    bool for_each;
} td_repeats;

/* The rows of `stride`, each repeated. With a step of 1 and no repeats it borrows from `rows`, in
 * constant time, and `max_size` does not apply. */
td_code td_gather_stride(const td_value *rows, td_stride stride, td_repeats repeats,
                         size_t max_size, td_arena *arena, td_value *result, td_error *err);

/* Makes indices count from the first of `size` rows held, in place, or fails with `range`. They
 * are positions if `absolute`, and `first` is then that row's; else a negative one counts back. */
td_code td_indices_resolve(int64_t *indices, size_t count, bool absolute, int64_t first,
                           int64_t size, td_error *err);

/* `indices` are resolved. */
td_code td_gather(const td_value *rows, const int64_t *indices, size_t count, size_t max_size,
                  td_arena *arena, td_value *result, td_error *err);

#endif
