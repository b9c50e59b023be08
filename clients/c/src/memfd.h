/* Memory that the client makes and the daemon maps: the ring and scratch memory. */
#ifndef TD_CLIENT_MEMFD_H
#define TD_CLIENT_MEMFD_H

#include <stdbool.h>
#include <stddef.h>

/* Zeroed, it is empty. */
typedef struct td_memfd {
    char *data;
    size_t size;
    int fd; /* -1 if the memory is private */
} td_memfd;

/* Zeroed pages in a sealed memfd, or, from the second, in no file. */
bool td_memfd_new(td_memfd *memory, const char *name, size_t size);
bool td_memfd_new_private(td_memfd *memory, size_t size);

void td_memfd_free(td_memfd *memory);

#endif
