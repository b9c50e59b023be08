/* Memory in a file that has no name, which another process can be given. */
#ifndef TD_BASE_SHARED_FILE_H
#define TD_BASE_SHARED_FILE_H

#include <stddef.h>

/* A sparse file that can be sealed. -1 when descriptors have run out, or files may not be so large.
 */
int td_shared_file_open(const char *name, size_t size);

#endif
