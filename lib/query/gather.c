#include "query/gather.h"

#include <inttypes.h>

#include "query/picks.h"
#include "query/result.h"

/* How many rows there are once `selected` rows are repeated. */
static td_code count_repeated(td_repeats repeats, size_t selected, size_t *total, td_error *err)
{
    if (repeats.for_each && repeats.count != selected) {
        return td_fail(err, TD_ERR_SHAPE,
                       "repeats: expected one count, or one for each of the %zu rows selected, "
                       "got %zu",
                       selected, repeats.count);
    }
    size_t sum = 0;
    for (size_t i = 0; i < (repeats.for_each ? repeats.count : 1); i++) {
        if (repeats.counts[i] < 0) {
            return td_fail(err, TD_ERR_INVALID, "repeats must be at least 0, got %" PRId64,
                           repeats.counts[i]);
        }
        sum = td_size_add(sum, (size_t)repeats.counts[i]);
    }
    *total = repeats.for_each ? sum : td_size_multiply(sum, selected);
    if (*total > INT64_MAX) {
        return td_fail(err, TD_ERR_LIMIT, "repeats: the result would have over %" PRId64 " rows",
                       INT64_MAX);
    }
    return TD_OK;
}

td_code td_gather_stride(const td_value *rows, td_stride stride, td_repeats repeats,
                         size_t max_size, td_arena *arena, td_value *result, td_error *err)
{
    if (stride.step == 1 && !repeats.counts) {
        return td_value_slice(rows, stride.first, stride.first + stride.count, arena, result, err);
    }
    td_picks picks = {.first = stride.first,
                      .step = stride.step,
                      .count = (size_t)stride.count,
                      .repeats = repeats,
                      .total = (size_t)stride.count};
    if (repeats.counts) {
        TD_TRY(count_repeated(repeats, picks.count, &picks.total, err));
    }
    return td_picks_copy(&picks, rows, max_size, arena, result, err);
}

td_code td_indices_resolve(int64_t *indices, size_t count, bool absolute, int64_t first,
                           int64_t size, td_error *err)
{
    for (size_t i = 0; i < count; i++) {
        int64_t index = indices[i];
        if (absolute && (index < first || index - first >= size)) {
            return td_fail(err, TD_ERR_RANGE,
                           "position %" PRId64 " is not held: expected at least %" PRId64
                           " and below %" PRId64,
                           index, first, first + size);
        }
        if (!absolute && (index < -size || index >= size)) {
            return td_fail(err, TD_ERR_RANGE,
                           "index %" PRId64 " is out of range for %" PRId64 " rows", index, size);
        }
        indices[i] = absolute ? index - first : index < 0 ? index + size : index;
    }
    return TD_OK;
}

td_code td_gather(const td_value *rows, const int64_t *indices, size_t count, size_t max_size,
                  td_arena *arena, td_value *result, td_error *err)
{
    td_picks picks = {.indices = indices, .count = count, .total = count};
    return td_picks_copy(&picks, rows, max_size, arena, result, err);
}
