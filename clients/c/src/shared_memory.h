/* Memory that the client makes and the daemon maps: the ring and scratch memory. */
#ifndef TD_CLIENT_SHARED_MEMORY_H
#define TD_CLIENT_SHARED_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* Zeroed, it is empty. */
typedef struct td_shared_memory {
    char *data;
    size_t size;
    int fd; /* -1 if the memory is private */
} td_shared_memory;

/* Zeroed pages in a sealed memfd, or, from the second, in no file. */
bool td_shared_memory_new(td_shared_memory *memory, const char *name, size_t size);
bool td_shared_memory_new_private(td_shared_memory *memory, size_t size);

void td_shared_memory_free(td_shared_memory *memory);

#endif
