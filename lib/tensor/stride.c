#include "tensor/stride.h"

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
