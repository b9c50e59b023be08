#include "cli/slice.h"

#include "cli/options.h"
#include "cli/status.h"

td_code parse_slice(const char *text, slice *parsed, td_error *err)
{
    int64_t parts[3] = {0};
    bool given[3] = {false};
    size_t count = 0;
    for (const char *at = text;; at++) {
        td_str part = {at, strcspn(at, ":")};
        if (count == TD_COUNT(parts) || !text[0] ||
            (part.size > 0 && !read_integer(part, &parts[count]))) {
            return td_fail(err, TD_ERR_USAGE,
                           "expected a slice such as 10:20, -5: or ::2, got '%.100s'", text);
        }
        given[count++] = part.size > 0;
        at += part.size;
        if (*at == '\0') {
            break;
        }
    }
    int64_t step = given[2] ? TD_MAX(parts[2], -INT64_MAX) : 1;
    if (step == 0) {
        return td_fail(err, TD_ERR_USAGE, "a slice's step cannot be 0");
    }
    *parsed = step > 0 ? (slice){0, INT64_MAX, step} : (slice){-1, INT64_MIN, step};
    if (given[0]) {
        parsed->start = parts[0];
    }
    if (given[1]) {
        parsed->stop = parts[1];
    } else if (count == 1 && parts[0] != -1 && parts[0] != INT64_MAX) {
        parsed->stop = parts[0] + 1;
    }
    return TD_OK;
}

static int64_t clamp(int64_t index, int64_t size, int64_t step)
{
    int64_t least = step < 0 ? -1 : 0;
    index += index < 0 ? size : 0;
    return TD_MIN(TD_MAX(index, least), size + least);
}

int64_t slice_count(slice range, int64_t size, int64_t *first)
{
    *first = clamp(range.start, size, range.step);
    int64_t distance = clamp(range.stop, size, range.step) - *first;
    if (range.step > 0 && distance > 0) {
        return (distance - 1) / range.step + 1;
    }
    return range.step < 0 && distance < 0 ? (distance + 1) / range.step + 1 : 0;
}

slice slice_from(int64_t first, int64_t count, int64_t step)
{
    int64_t stop = first + (count - 1) * step + (step > 0 ? 1 : -1);
    return (slice){first, stop < 0 ? INT64_MIN : stop, step};
}
