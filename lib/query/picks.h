/* Copies a choice of rows. */
#ifndef TD_QUERY_PICKS_H
#define TD_QUERY_PICKS_H

#include "query/gather.h"

typedef struct td_picks {
    const int64_t *indices; /* or NULL for first, first + step, and so on */
    int64_t first, step;
    size_t count;
    td_repeats repeats;
    size_t total;       /* rows, with their repeats */
    const bool *filled; /* optional: where it is false, what can vary in length is left empty */
} td_picks;

td_code td_picks_copy(const td_picks *picks, const td_value *rows, size_t max_size, td_arena *arena,
                      td_value *result, td_error *err);

#endif
