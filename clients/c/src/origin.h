/* Where this process comes from, as a run records it. */
#ifndef TD_CLIENT_ORIGIN_H
#define TD_CLIENT_ORIGIN_H

#include <stddef.h>

/* Each text is UTF-8, and empty if it is not known. */
typedef struct td_origin {
    char host[256];
    char command[2048];
    char commit[65]; /* of the Git repository that holds the working directory */
} td_origin;

void td_origin_find(td_origin *origin);

/* Copies as much as fits, with a question mark for each byte that is not UTF-8. */
void td_copy_as_utf8(char *copy, size_t size, const char *text);

#endif
