/* Memory in a file that has no name, which another process can be given. */
#ifndef TD_BASE_SHARED_FILE_H
#define TD_BASE_SHARED_FILE_H

#include <stdbool.h>
#include <stddef.h>

/* A sparse file that can be sealed. -1 when descriptors have run out, or files may not be so large.
 */
int td_shared_file_open(const char *name, size_t size);

/* From now on it keeps its size, and only mappings that exist already can write to it. */
bool td_shared_file_seal(int fd);

/* Part of a file that a client may map. */
typedef struct td_extent {
    int fd;
    size_t offset, size;
} td_extent;

#endif
