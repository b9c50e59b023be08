/* Finds where a MessagePack message ends, without allocating, in bytes that may come in pieces. */
#ifndef TD_PROTOCOL_SCAN_H
#define TD_PROTOCOL_SCAN_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/limits.h"

/* A response may nest deeper than any request: `list` wraps attrs, and `plain` adds a row axis. */
#define TD_RESPONSE_NESTING_MAX (TD_NESTING_MAX + TD_RANK_CEILING)

typedef struct td_scanner {
    size_t max_size;
    size_t size;    /* bytes of this message seen so far */
    size_t least;   /* the least that its whole size can be, from the headers seen */
    size_t objects; /* elements, keys and values that those headers promise */
    bool complete;

    /* Private. */
    size_t skip, last_body;
    int depth, max_depth;
    uint64_t left[TD_RESPONSE_NESTING_MAX + 1];
    uint8_t header[5], header_size;
} td_scanner;

/* Readies it for a new message. */
void td_scanner_start(td_scanner *scanner, size_t max_size);
void td_scanner_start_response(td_scanner *scanner, size_t max_size);

/* Takes the next bytes of the message, each only once, and stops at its end. `used` is how many it
 * took. Fails with `protocol`, or with `limit` as soon as a header shows that the message is past
 * `max_size` or nested too deep. */
td_code td_scanner_feed(td_scanner *scanner, const char *data, size_t size, size_t *used,
                        td_error *err);

/* Requests in a pipeline often differ only in their id and their last value's body, such as a row's
 * data. The scanner has passed the whole message at `data`, where there are `size` bytes. Returns
 * whether such a request follows it in full, in which case the scanner describes that one too. */
bool td_scanner_fits_next(const td_scanner *scanner, const char *data, size_t size);

#endif
