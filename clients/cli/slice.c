#include "cli/slice.h"

#include "cli/options.h"
#include "cli/status.h"

td_code parse_slice(const char *text, td_slice *parsed, td_error *err)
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
    *parsed = (td_slice){given[0], given[1], parts[0], parts[1], step};
    if (count == 1 && parts[0] != -1 && parts[0] != INT64_MAX) {
        parsed->has_stop = true;
        parsed->stop = parts[0] + 1;
    }
    return TD_OK;
}

td_slice slice_from(int64_t first, int64_t count, int64_t step)
{
    int64_t stop = first + (count - 1) * step + (step > 0 ? 1 : -1);
    return (td_slice){true, stop >= 0, first, stop, step};
}
