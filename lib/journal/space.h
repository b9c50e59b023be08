/* Disk space. */
#ifndef TD_JOURNAL_SPACE_H
#define TD_JOURNAL_SPACE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct td_space {
    uint64_t free, size;
} td_space;

/* Of the file's disk, and plenty if that does not tell. A quota does not show. */
td_space td_space_of(int fd);

uint64_t td_space_size(int fd);

/* About what is allocated past the file's end. */
uint64_t td_space_held(int fd);

/* Allocates blocks without changing the file's size, which so always shows what was written. A
 * file system that cannot do so counts as a success, and reports a full disk when it is written.
 * On failure errno says why. */
bool td_space_allocate(int fd, uint64_t start, uint64_t end);

#endif
