#include "protocol/scan.h"

#include "protocol/head.h"

void td_scanner_start(td_scanner *scanner, size_t max_size)
{
    scanner->max_size = max_size;
    scanner->max_depth = TD_NESTING_MAX;
    scanner->size = scanner->objects = scanner->skip = scanner->last_body = 0;
    scanner->least = scanner->left[0] = 1;
    scanner->complete = false;
    scanner->depth = 0;
    scanner->header_size = 0;
}

void td_scanner_start_response(td_scanner *scanner, size_t max_size)
{
    td_scanner_start(scanner, max_size);
    scanner->max_depth = TD_RESPONSE_NESTING_MAX;
}

/* Takes whole heads, and what is there of their bodies, from `*cursor` on. It leaves a head that is
 * cut. This is the hot loop, so it works on local copies of the scanner's fields. */
static td_code scan_values(td_scanner *scanner, const uint8_t **cursor, const uint8_t *end,
                           td_error *err)
{
    const uint8_t *at = *cursor;
    uint64_t *level = &scanner->left[scanner->depth], left = *level;
    size_t least = scanner->least, max_size = scanner->max_size;
    while (left > 0 && (end - at >= 5 || (at < end && (size_t)(end - at) >= td_head_size(*at)))) {
        if (TD_UNLIKELY(*at == TD_HEAD_UNUSED)) {
            return td_fail(err, TD_ERR_PROTOCOL, "expected MessagePack, got the byte 0xc1");
        }
        td_head head = td_head_read(at);
        at += head.size;
        least += head.size - 1 + head.body + head.children;
        left--;
        scanner->last_body = head.body;
        if (TD_UNLIKELY(least > max_size)) {
            return td_fail_limit(err, "max_message", max_size, least,
                                 "a message of at least %zu bytes is past max_message, %zu", least,
                                 max_size);
        }
        if (head.type == MSGPACK_OBJECT_ARRAY || head.type == MSGPACK_OBJECT_MAP) {
            if (TD_UNLIKELY(level == &scanner->left[scanner->max_depth])) {
                return td_fail_limit(err, "nesting", (size_t)scanner->max_depth, TD_NOT_KNOWN,
                                     "a message is nested more than %d containers deep",
                                     scanner->max_depth);
            }
            *level++ = left;
            left = head.children;
            scanner->objects += head.children;
        } else if (TD_LIKELY(head.body <= (size_t)(end - at))) {
            at += head.body;
        } else {
            scanner->skip = head.body - (size_t)(end - at);
            at = end;
        }
        while (left == 0 && level > scanner->left) {
            left = *--level;
        }
    }
    *level = left;
    scanner->depth = (int)(level - scanner->left);
    scanner->least = least;
    *cursor = at;
    return TD_OK;
}

static const uint8_t *skip_body(td_scanner *scanner, const uint8_t *at, const uint8_t *end)
{
    size_t size = TD_MIN(scanner->skip, (size_t)(end - at));
    scanner->skip -= size;
    return at + size;
}

/* Adds to the head that the last piece cut, and takes it once it is whole. */
static td_code resume_head(td_scanner *scanner, const uint8_t **at, const uint8_t *end,
                           td_error *err)
{
    const uint8_t *head = scanner->header;
    size_t size = td_head_size(*head);
    while (scanner->header_size < size && *at < end) {
        scanner->header[scanner->header_size++] = *(*at)++;
    }
    if (scanner->header_size < size) {
        return TD_OK;
    }
    scanner->header_size = 0;
    return scan_values(scanner, &head, head + size, err);
}

td_code td_scanner_feed(td_scanner *scanner, const char *data, size_t size, size_t *used,
                        td_error *err)
{
    *used = 0;
    if (size == 0) {
        return TD_OK;
    }
    const uint8_t *start = (const uint8_t *)data, *at = start, *end = start + size;
    if (TD_UNLIKELY(scanner->header_size > 0)) {
        TD_TRY(resume_head(scanner, &at, end, err));
    }
    at = skip_body(scanner, at, end);
    TD_TRY(scan_values(scanner, &at, end, err));
    bool more_values = scanner->left[scanner->depth] > 0;
    while (more_values && at < end) {
        scanner->header[scanner->header_size++] = *at++;
    }
    *used = (size_t)(at - start);
    scanner->size += *used;
    scanner->complete = !more_values && scanner->skip == 0;
    return TD_OK;
}

/* The bytes of "[0, id", or 0 if it starts otherwise. */
static size_t request_start_size(const uint8_t *at)
{
    if (at[0] != 0x94 || at[1] != 0) {
        return 0;
    }
    return at[2] < 0x80 ? 3 : at[2] >= 0xcc && at[2] <= 0xce ? 3 + (1U << (at[2] - 0xcc)) : 0;
}

bool td_scanner_fits_next(const td_scanner *scanner, const char *data, size_t size)
{
    if (scanner->size < 3 || size / 2 < scanner->size) {
        return false;
    }
    const uint8_t *first = (const uint8_t *)data, *next = first + scanner->size;
    size_t start = request_start_size(first), end = scanner->size - scanner->last_body;
    return start > 0 && start == request_start_size(next) &&
           memcmp(first + start, next + start, end - start) == 0;
}
