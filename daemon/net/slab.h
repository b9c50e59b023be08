/* Shared memory for one large computed array, which a client then maps as it does stored rows.
 * That saves two copies, and the client's own new pages. All of this may run on any thread. */
#ifndef TD_DAEMON_SLAB_H
#define TD_DAEMON_SLAB_H

#include <stdint.h>

#include "base/memory.h"

typedef struct td_slab {
    struct td_slab *older;
    char *data;
    size_t size; /* whole huge pages */
    int fd;
    uint64_t audience; /* see net/shelf.c */
    bool filled;       /* and sealed, by an earlier round; see net/shelf.h */
} td_slab;

/* NULL if plain memory has to do: without huge pages it is the quicker way. */
td_slab *td_slab_new(td_budget *budget, size_t size, size_t descriptor_ceiling);

/* One that has no pages yet, for a result that is worth sharing even in small ones. */
td_slab *td_slab_open(td_budget *budget, size_t size, size_t descriptor_ceiling);

/* Gets the pages that this part of the work is about to fill, if the parts go in order. */
void td_slab_prepare(const td_slab *slab, size_t part, size_t part_count);

void td_slab_free(td_budget *budget, td_slab *slab);

#endif
