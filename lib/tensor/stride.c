#include "tensor/stride.h"

#include <inttypes.h>

#include "base/macros.h"

/* One end of a slice, cut to `low` and `high`. */
static int64_t resolve_bound(int64_t bound, int64_t size, int64_t low, int64_t high)
{
    bound = bound < 0 ? bound + size : bound;
    return TD_MAX(low, TD_MIN(bound, high));
}

td_stride td_slice_resolve(td_slice slice, int64_t size)
{
    bool back = slice.step < 0;
    int64_t low = back ? -1 : 0, high = low + size;
    int64_t start = slice.has_start ? resolve_bound(slice.start, size, low, high)
                    : back          ? high
                                    : low;
    int64_t stop = slice.has_stop ? resolve_bound(slice.stop, size, low, high) : back ? low : high;
    int64_t span = back ? start - stop : stop - start;
    uint64_t step = back ? -(uint64_t)slice.step : (uint64_t)slice.step;
    int64_t count = span > 0 ? (int64_t)((uint64_t)(span - 1) / step) + 1 : 0;
    return (td_stride){TD_MAX(start, 0), slice.step, count};
}

td_code td_check_no_gap(int64_t position, int64_t first, td_error *err)
{
    if (position >= first) {
        return TD_OK;
    }
    td_error_set(err, TD_ERR_RANGE,
                 "the rows from position %" PRId64
                 " gave way unread, and the oldest is now %" PRId64,
                 position, first);
    td_error_add_number(err, "missed", first - position);
    td_error_add_number(err, "first", first);
    return TD_ERR_RANGE;
}
