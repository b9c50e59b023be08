#include "base/name.h"

/* Room for a name with every byte escaped, and for wildcards. */
#define PATTERN_MAX (4 * TD_NAME_MAX)

td_code td_name_check(td_str name, td_error *err)
{
    if (name.size == 0 || name.size > TD_NAME_MAX) {
        return td_fail(err, TD_ERR_INVALID, "expected a name of 1 to %d bytes, got %zu",
                       TD_NAME_MAX, name.size);
    }
    for (size_t at = 0; at < name.size;) {
        if (TD_LIKELY((uint8_t)(name.data[at] - ' ') <= '~' - ' ')) {
            at++;
            continue;
        }
        uint32_t point = 0;
        size_t width = td_utf8_next((td_str){name.data + at, name.size - at}, &point);
        if (width == 0 || td_is_control(point)) {
            return td_fail(err, TD_ERR_INVALID, "the name \"%.*s\" has %s at byte %zu",
                           TD_STR_ARG(name), width ? "a control character" : "invalid UTF-8", at);
        }
        at += width;
    }
    return TD_OK;
}

td_code td_pattern_check(td_str pattern, td_error *err)
{
    if (pattern.size > PATTERN_MAX) {
        return td_fail(err, TD_ERR_INVALID, "expected a pattern of at most %d bytes, got %zu",
                       PATTERN_MAX, pattern.size);
    }
    if (!td_utf8_valid(pattern)) {
        return td_fail(err, TD_ERR_INVALID, "the pattern is not UTF-8");
    }
    for (size_t at = 0; at < pattern.size; at++) {
        if (pattern.data[at] == '\\' && ++at == pattern.size) {
            return td_fail(err, TD_ERR_INVALID,
                           "the pattern \"%.*s\" ends in a \\ that escapes nothing",
                           TD_STR_ARG(pattern));
        }
    }
    return TD_OK;
}

static size_t next_character(td_str name, size_t at)
{
    do {
        at++;
    } while (at < name.size && (name.data[at] & 0xc0) == 0x80);
    return at;
}

/* A mismatch goes back only to the latest star, so the time is at most quadratic. */
bool td_pattern_matches(td_str pattern, td_str name)
{
    if (!pattern.data) {
        return true;
    }
    size_t p = 0, n = 0, after_star = 0, star_match = 0;
    while (n < name.size) {
        bool more = p < pattern.size;
        size_t literal = p + (more && pattern.data[p] == '\\');
        if (more && pattern.data[p] == '*') {
            after_star = ++p;
            star_match = n;
        } else if (more && pattern.data[p] == '?') {
            p++;
            n = next_character(name, n);
        } else if (more && pattern.data[literal] == name.data[n]) {
            p = literal + 1;
            n++;
        } else if (after_star) {
            p = after_star;
            n = star_match = next_character(name, star_match);
        } else {
            return false;
        }
    }
    while (p < pattern.size && pattern.data[p] == '*') {
        p++;
    }
    return p == pattern.size;
}

td_str td_pattern_prefix(td_str pattern)
{
    size_t size = 0;
    while (size < pattern.size && !strchr("*?\\", pattern.data[size])) {
        size++;
    }
    return (td_str){pattern.data, size};
}
