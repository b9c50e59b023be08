/* A reader's place in a buffer, kept in an attr that `rewind` renumbers along with the rows. */
#ifndef TD_BASE_BOOKMARK_H
#define TD_BASE_BOOKMARK_H

#include "base/str.h"

#define TD_BOOKMARK_KEY_PREFIX "tensord.bookmark."

/* Three numbers of 16 hexadecimal digits, joined by colons. */
#define TD_BOOKMARK_LENGTH 50

typedef struct td_bookmark {
    uint64_t id;
    uint64_t position;
    uint64_t missed; /* rows at or past it that were gone after a rewind */
} td_bookmark;

void td_bookmark_format(const td_bookmark *bookmark, char text[TD_BOOKMARK_LENGTH + 1]);
bool td_bookmark_parse(td_str text, td_bookmark *bookmark);

#endif
