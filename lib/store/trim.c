#include "store/trim.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "store/shared_pages.h"

#define QUICK_TO_PUNCH (256 * TD_KIB)
#define QUICK_TO_COPY (8 * TD_MIB)

/* A mapping of its own, so that another thread can free it whatever happens to the segment. */
typedef struct spare {
    char *address;
    size_t size;
    size_t start, stop; /* of the hole to make */
    int fd;             /* to close, or -1 */
} spare;

/* A little at a time, since a hole that is being made holds up writes to its file. */
static void free_spare(void *garbage)
{
    spare *self = garbage;
    for (size_t at = self->start, next = 0; at < self->stop; at = next) {
        next = TD_MIN(td_round_up(at + 1, TD_HUGE_PAGE), self->stop);
        td_shared_pages_free(self->address + at, next - at);
    }
    munmap(self->address, self->size);
    if (self->fd >= 0) {
        close(self->fd);
    }
    free(self);
}

static spare *map_spare(const td_pages *pages)
{
    spare *self = td_alloc(NULL, sizeof *self);
    char *address = self ? mremap(pages->owner->address, 0, pages->size, MREMAP_MAYMOVE) : NULL;
    if (!self || address == MAP_FAILED) {
        free(self);
        return NULL;
    }
    *self = (spare){.address = address, .size = pages->size, .fd = -1};
    return self;
}

static void dispose(const td_block_pool *pool, spare *self, size_t freed)
{
    if (pool->dispose && freed > QUICK_TO_PUNCH) {
        pool->dispose(pool->context, free_spare, self, freed);
    } else {
        free_spare(self);
    }
}

static bool punch(const td_block_pool *pool, const td_pages *pages, size_t start, size_t stop)
{
    spare *hole = map_spare(pages);
    if (hole) {
        hole->start = start;
        hole->stop = stop;
        dispose(pool, hole, stop - start);
    }
    return hole != NULL;
}

static void punch_ends(td_block_pool *pool, td_pages *pages, size_t dead)
{
    if (dead > pages->freed && punch(pool, pages, pages->freed, dead)) {
        td_pages_refund(pool, dead - pages->freed);
        pages->freed = dead;
    }
    if (pages->charged && punch(pool, pages, pages->owner->block.size, pages->size)) {
        td_pages_refund(pool, pages->charged);
        pages->charged = 0;
    }
}

/* The copy is made at the same address, so the column does not notice. */
static void replace_file(td_block_pool *pool, td_pages *pages)
{
    td_segment *segment = pages->owner;
    size_t size = segment->block.size, dead = pages->dead;
    off_t filled = dead < size ? lseek(pages->fd, (off_t)dead, SEEK_HOLE) : -1;
    spare *old = filled >= 0 ? map_spare(pages) : NULL;
    if (!old) {
        return;
    }
    int fd = td_shared_file_open("tensord", size), flags = MAP_SHARED | MAP_FIXED | MAP_NORESERVE;
    if (fd < 0 ||
        mmap(segment->address, size, PROT_READ | PROT_WRITE, flags, fd, 0) == MAP_FAILED) {
        /* A mapping that fails may have removed the one before it. */
        mremap(old->address, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, segment->address);
        old->fd = fd;
        free_spare(old);
        return;
    }
    old->fd = pages->fd;
    td_pages_refund(pool, dead - pages->freed + pages->charged);
    *pages = (td_pages){
        .references = 1, .fd = fd, .size = size, .dead = dead, .freed = dead, .owner = segment};
    size_t end = TD_MIN((size_t)filled, size);
    td_segment_write(pool, segment, segment->address + dead, old->address + dead, end - dead,
                     segment->address + end);
    dispose(pool, old, old->size);
}

/* With a sixteenth free, there is room for whatever a drain of a sixteenth could make room for. */
static bool memory_is_short(const td_budget *budget)
{
    const td_budget *root = td_budget_root(budget);
    return root && root->used + budget->headroom + root->limit / 16 > root->limit;
}

/* The 32nd is so that draining a sixteenth, in steps of any size, gives some back. */
static bool is_worth_a_copy(size_t waste, size_t column_size, bool is_short)
{
    return (is_short && waste >= column_size / 32) ||
           (column_size <= QUICK_TO_COPY && waste > 3 * column_size + TD_HUGE_PAGE);
}

void td_pages_trim(td_block_pool *pool, td_pages *pages)
{
    size_t waste = pages->dead - pages->freed + pages->charged;
    if (waste == 0 || !pages->owner || td_segment_is_pinned(pages->owner)) {
        return;
    }
    bool is_short = memory_is_short(pool->budget);
    if (!pages->sealed) {
        punch_ends(pool, pages, is_short ? pages->dead : pages->dead / TD_HUGE_PAGE * TD_HUGE_PAGE);
    } else if (is_worth_a_copy(waste, pages->column_size, is_short)) {
        replace_file(pool, pages);
    }
}
