#include "protocol/scan.h"

#include "protocol/head.h"

void td_scanner_start(td_scanner *scanner, size_t max_size)
{
    scanner->max_size = max_size;
    scanner->size = scanner->objects = scanner->skip = 0;
    scanner->least = scanner->left[0] = 1;
    scanner->complete = false;
    scanner->depth = 0;
    scanner->header_size = 0;
}

/* Collects a head that is cut. Returns it once it is whole, and NULL until then. */
static const uint8_t *collect_head(td_scanner *scanner, const uint8_t **at, const uint8_t *end)
{
    size_t size = td_head_size(scanner->header_size ? scanner->header[0] : **at);
    while (scanner->header_size < size && *at < end) {
        scanner->header[scanner->header_size++] = *(*at)++;
    }
    if (scanner->header_size < size) {
        return NULL;
    }
    scanner->header_size = 0;
    return scanner->header;
}

/* Takes account of one value, whose head starts at `bytes`. */
static inline td_code enter(td_scanner *scanner, const uint8_t *bytes, td_head head, td_error *err)
{
    if (TD_UNLIKELY(bytes[0] == TD_HEAD_UNUSED)) {
        return td_fail(err, TD_ERR_PROTOCOL, "expected MessagePack, got the byte 0xc1");
    }
    scanner->least += head.size - 1 + head.body + head.children;
    if (TD_UNLIKELY(scanner->least > scanner->max_size)) {
        return td_fail(err, TD_ERR_LIMIT,
                       "a message of at least %zu bytes is past max_message, %zu", scanner->least,
                       scanner->max_size);
    }
    scanner->left[scanner->depth]--;
    if (head.type == MSGPACK_OBJECT_ARRAY || head.type == MSGPACK_OBJECT_MAP) {
        if (TD_UNLIKELY(scanner->depth == TD_NESTING_MAX)) {
            return td_fail(err, TD_ERR_LIMIT, "a message is nested more than %d containers deep",
                           TD_NESTING_MAX);
        }
        scanner->left[++scanner->depth] = head.children;
        scanner->objects += head.children;
    }
    while (scanner->left[scanner->depth] == 0 && scanner->depth > 0) {
        scanner->depth--;
    }
    return TD_OK;
}

td_code td_scanner_feed(td_scanner *scanner, const char *data, size_t size, size_t *used,
                        td_error *err)
{
    *used = 0;
    if (size == 0) {
        return TD_OK;
    }
    const uint8_t *start = (const uint8_t *)data, *at = start, *end = start + size;
    size_t skip = scanner->skip;
    td_code code = TD_OK;
    while (code == TD_OK && skip < (size_t)(end - at) && (scanner->depth || scanner->left[0])) {
        at += skip;
        skip = 0;
        const uint8_t *bytes = at;
        bool cut = scanner->header_size || (end - at < 5 && (size_t)(end - at) < td_head_size(*at));
        if (TD_UNLIKELY(cut) && !(bytes = collect_head(scanner, &at, end))) {
            break;
        }
        td_head head = td_head_read(bytes);
        at += cut ? 0 : head.size;
        skip = head.body;
        code = enter(scanner, bytes, head, err);
    }
    size_t skipped = TD_MIN(skip, (size_t)(end - at));
    scanner->skip = skip - skipped;
    *used = (size_t)(at - start) + skipped;
    scanner->size += *used;
    scanner->complete = code == TD_OK && scanner->size == scanner->least && !scanner->header_size;
    return code;
}
