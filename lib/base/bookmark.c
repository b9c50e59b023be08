#include "base/bookmark.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void td_bookmark_format(const td_bookmark *bookmark, char text[TD_BOOKMARK_LENGTH + 1])
{
    snprintf(text, TD_BOOKMARK_LENGTH + 1, "%016" PRIx64 ":%016" PRIx64 ":%016" PRIx64,
             bookmark->id, bookmark->position, bookmark->missed);
}

bool td_bookmark_parse(td_str text, td_bookmark *bookmark)
{
    char copy[TD_BOOKMARK_LENGTH + 1] = "";
    if (text.size != TD_BOOKMARK_LENGTH) {
        return false;
    }
    memcpy(copy, text.data, text.size);
    *bookmark = (td_bookmark){strtoull(copy, NULL, 16), strtoull(copy + 17, NULL, 16),
                              strtoull(copy + 34, NULL, 16)};
    td_bookmark_format(bookmark, copy);
    return td_str_is(text, copy);
}
