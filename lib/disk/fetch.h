/* What one job needs to work with rows at rest, and the mappings that its result may lie in. One
 * thread uses it at a time. While it lives, its arena overflows into nameless files. */
#ifndef TD_DISK_FETCH_H
#define TD_DISK_FETCH_H

#include "base/arena.h"
#include "base/shared_file.h"
#include "disk/codec.h"
#include "disk/files.h"

#define TD_FETCH_OPEN_FILES 16

/* Memory in the arena that is used again and again. {0} is empty. */
typedef struct td_scratch {
    char *data;
    size_t capacity;
} td_scratch;

typedef struct td_fetch {
    const td_disk *disk;
    td_arena *arena;
    td_budget *budget;
    size_t max_size; /* of rows that are read, unless they can be shared; past it is `limit` */
    bool will_share; /* they are for a client to map, so need not be brought into memory */

    td_codec codec;
    td_scratch encoded, head;
    uint64_t head_file, head_offset; /* of the chunk whose head is in `head` */
    struct {
        uint64_t id;
        int fd;
    } open[TD_FETCH_OPEN_FILES];
    size_t open_count;
    struct td_fetch_region *regions; /* newest first */
    size_t descriptor_count;
} td_fetch;

/* Allocations of `overflow_size` or more never take the budget's memory. NULL if there is none. */
td_fetch *td_fetch_new(const td_disk *disk, td_arena *arena, size_t overflow_size);

/* Frees all but the mappings. It may be used again. */
void td_fetch_pause(td_fetch *fetch);

/* Frees its mappings and resets its arena, between two jobs that need nothing of each other. */
void td_fetch_reset(td_fetch *fetch);

/* Whether freeing it takes long enough to be worth another thread. It does not touch the arena. */
bool td_fetch_has_mappings(const td_fetch *fetch);
void td_fetch_free(td_fetch *fetch);

/* `interrupted` once nobody waits for its result. */
td_code td_fetch_check_wanted(const td_fetch *fetch, td_error *err);

/* Loses the contents. NULL when memory has run out. */
char *td_scratch_reserve(td_scratch *scratch, td_arena *arena, size_t size);

/* The descriptor is the fetch's, and is good until the next call. */
td_code td_fetch_open(td_fetch *fetch, uint64_t id, int *fd, td_error *err);
td_code td_fetch_read(td_fetch *fetch, uint64_t id, uint64_t offset, void *target, size_t size,
                      td_error *err);

/* Reserves address space, which the next two fill with pages side by side. */
td_code td_fetch_reserve(td_fetch *fetch, size_t size, char **address, td_error *err);

/* Fails unless the file has all of `size` bytes at `offset`. */
td_code td_fetch_map_file(td_fetch *fetch, uint64_t id, uint64_t offset, char *address, size_t size,
                          td_error *err);

/* Pages for the caller to write. */
td_code td_fetch_map_new(td_fetch *fetch, char *address, size_t size, td_error *err);

/* Finds bytes of this fetch's in files that stay open as long as it lives, and that meet on pages.
 * Returns how many there are, or 0 if the bytes are not all in such files, or in more than `most`.
 */
size_t td_fetch_share(const td_fetch *fetch, const void *data, size_t size, td_extent *extents,
                      size_t most);

#endif
