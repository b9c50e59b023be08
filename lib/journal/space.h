/* Disk space. On failure errno says why. */
#ifndef TD_JOURNAL_SPACE_H
#define TD_JOURNAL_SPACE_H

#include <stdbool.h>
#include <stdint.h>

/* False only if the file's disk is known to have less. */
bool td_space_is_free(int fd, uint64_t size);

/* Allocates blocks without changing the file's size, which so always shows what was written. A
 * file system that cannot do so counts as a success, and reports a full disk when it is written. */
bool td_space_allocate(int fd, uint64_t start, uint64_t end);

#endif
