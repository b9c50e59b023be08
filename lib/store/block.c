#include "store/block.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "store/chores.h"
#include "store/shared_pages.h"

#define CHORE_SIZE (32 * TD_MIB)

/* A response carries 64 descriptors. This leaves half for a column's smaller, first segments. */
#define SEGMENTS_IN_MEMORY 32

/* Blocks are charged here and not by td_alloc, so that the budget has its bytes back at once even
 * when another thread does the freeing. This is for the header, ours and malloc's. */
#define OVERHEAD (sizeof(td_block) + 16)

td_block_pool td_block_pool_make(td_budget *budget, size_t max_descriptors)
{
    const td_budget *root = td_budget_root(budget);
    /* At the kernel's limit even malloc fails, so half is left for others. */
    return (td_block_pool){.budget = budget,
                           .page_size = (size_t)sysconf(_SC_PAGESIZE),
                           .largest_segment = (root ? root->limit : SIZE_MAX) / SEGMENTS_IN_MEMORY,
                           .heap.is_managed = max_descriptors > 0,
                           .descriptors_left = max_descriptors,
                           .mappings_left = max_descriptors ? td_max_map_count() / 2 : 0};
}

td_block *td_block_resize(td_block_pool *pool, td_block *block, size_t size)
{
    if (size > SIZE_MAX / 2) {
        return NULL;
    }
    size = td_heap_fit(&pool->heap, sizeof *block + size) - sizeof *block;
    size_t before = block ? block->size + OVERHEAD : 0, after = size + OVERHEAD;
    size_t growth = after > before ? after - before : 0;
    if (growth && !td_budget_charge(pool->budget, growth)) {
        return NULL;
    }
    uint16_t place = block ? block->place : 0;
    td_block *resized = td_heap_resize(&pool->heap, block, block ? sizeof *block + block->size : 0,
                                       sizeof *block + size, &place);
    td_budget_refund(pool->budget, resized ? before + growth - after : growth);
    if (resized) {
        *resized = (td_block){.size = size, .references = 1, .place = place};
    }
    return resized;
}

/* A segment that still points at pages is the last to hold them. */
static void destroy(void *garbage)
{
    td_block *block = garbage;
    if (block->mapped) {
        td_segment *segment = garbage;
        munmap(segment->address, block->size);
        if (segment->pages && segment->pages->fd >= 0) {
            close(segment->pages->fd);
        }
        free(segment->pages);
    }
    free(block);
}

bool td_pages_charge(td_block_pool *pool, size_t size)
{
    bool charged = td_budget_charge(pool->budget, size);
    pool->mapped += charged ? size : 0;
    return charged;
}

void td_pages_refund(td_block_pool *pool, size_t size)
{
    td_budget_refund(pool->budget, size);
    pool->mapped -= size;
}

static void refund_segment(td_block_pool *pool, td_segment *segment)
{
    pool->mappings_left++;
    if (--segment->pages->references > 0) {
        segment->pages = NULL;
        return;
    }
    pool->descriptors_left += segment->pages->fd >= 0;
    td_pages_refund(pool, segment->pages->charged);
}

void td_block_release(td_block_pool *pool, td_block *block)
{
    if (!block || --block->references > 0) {
        return;
    }
    if (block->mapped) {
        refund_segment(pool, (td_segment *)block);
    } else {
        td_budget_refund(pool->budget, block->size + OVERHEAD);
    }
    if (pool->dispose && (block->size >= TD_SLOW_TO_FREE || block->one_of_many)) {
        pool->dispose(pool->context, destroy, block, block->size);
    } else if (block->mapped) {
        destroy(block);
    } else {
        td_heap_free(&pool->heap, block, sizeof *block + block->size, block->place);
    }
}

static td_segment *attach(td_block_pool *pool, td_segment *segment, td_pages *pages, char *address,
                          size_t size)
{
    *segment = (td_segment){{.size = size, .references = 1, .mapped = true}, address, pages, NULL};
    pages->references++;
    pool->mappings_left--;
    return segment;
}

/* Takes the descriptor in `described`. */
static td_segment *map_pages(td_block_pool *pool, char *address, size_t size, td_pages described)
{
    td_segment *segment = pool->mappings_left ? td_alloc(NULL, sizeof *segment) : NULL;
    td_pages *pages = segment ? td_alloc(NULL, sizeof *pages) : NULL;
    int fd = described.fd, access = described.adopted ? PROT_READ : PROT_READ | PROT_WRITE;
    int flags = MAP_SHARED | MAP_FIXED | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0);
    if (!pages || mmap(address, size, access, flags, fd, 0) == MAP_FAILED) {
        if (fd >= 0) {
            close(fd);
        }
        free(pages);
        free(segment);
        return NULL;
    }
    *pages = described;
    pool->descriptors_left -= fd >= 0;
    return attach(pool, segment, pages, address, size);
}

td_segment *td_segment_create(td_block_pool *pool, char *address, size_t size)
{
    int fd = pool->descriptors_left ? td_shared_file_open("tensord", size) : -1;
    return map_pages(pool, address, size, (td_pages){.fd = fd, .size = size});
}

td_segment *td_segment_adopt(td_block_pool *pool, char *address, size_t size)
{
    int fd = pool->descriptors_left ? fcntl(pool->offered.fd, F_DUPFD_CLOEXEC, 0) : -1;
    td_pages described = {.fd = fd, .sealed = true, .adopted = true, .size = pool->offered.size};
    return fd >= 0 ? map_pages(pool, address, size, described) : NULL;
}

td_segment *td_segment_mirror(td_block_pool *pool, const td_segment *segment, char *address,
                              size_t size)
{
    td_segment *mirror = pool->mappings_left ? td_alloc(NULL, sizeof *mirror) : NULL;
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
    /* The first way takes the page tables along, and needs Linux 5.13. */
    if (!mirror ||
        (mremap(segment->address, size, size, flags | MREMAP_DONTUNMAP, address) == MAP_FAILED &&
         mremap(segment->address, 0, size, flags, address) == MAP_FAILED)) {
        free(mirror);
        return NULL;
    }
    return attach(pool, mirror, segment->pages, address, size);
}

void td_pages_populate(const td_block_pool *pool, char *start, size_t size)
{
    bool is_span = size == TD_HUGE_PAGE && (uintptr_t)start % TD_HUGE_PAGE == 0;
    size_t lead = (uintptr_t)start % pool->page_size;
    if (!is_span || !td_take_huge_page(start)) {
        madvise(start - lead, lead + size, MADV_POPULATE_WRITE);
    }
}

static void write_small_pages(const td_block_pool *pool, const td_segment *segment, char *target,
                              const char *data, size_t size)
{
    const td_pages *pages = segment->pages;
    while (size > 0 && pages->fd >= 0 && !pages->sealed) {
        ssize_t written = pwrite(pages->fd, data, size, target - segment->address);
        if (written <= 0) {
            break;
        }
        target += written;
        data += written;
        size -= (size_t)written;
    }
    /* A little at a time, so that the pages are still in cache from being zeroed. */
    for (size_t done = 0, step = 256 * TD_KIB; done < size; done += step) {
        td_pages_populate(pool, target + done, TD_MIN(step, size - done));
        memcpy(target + done, data + done, TD_MIN(step, size - done));
    }
}

/* Frees the huge page of the source that ends in its latest copied piece. The next piece can then
 * have that page, so a large write needs its memory once and not twice. */
static void discard_copied(const td_block_pool *pool, const char *data, size_t copied)
{
    size_t past = ((uintptr_t)data + copied) % TD_HUGE_PAGE;
    if ((uintptr_t)data - (uintptr_t)pool->expendable.data < pool->expendable.size &&
        copied >= past + TD_HUGE_PAGE) {
        madvise((char *)data + copied - past - TD_HUGE_PAGE, TD_HUGE_PAGE, MADV_DONTNEED);
    }
}

void td_segment_write(const td_block_pool *pool, td_segment *segment, char *target,
                      const char *data, size_t size, const char *paid_end)
{
    if (segment->pages->reused) {
        memcpy(target, data, size);
        return;
    }
    size_t done = TD_MIN(size, -(uintptr_t)target % TD_HUGE_PAGE);
    write_small_pages(pool, segment, target, data, done);
    for (; size - done >= TD_HUGE_PAGE && td_take_huge_page(target + done); done += TD_HUGE_PAGE) {
        memcpy(target + done, data + done, TD_HUGE_PAGE);
        discard_copied(pool, data, done + TD_HUGE_PAGE);
    }
    if (done < size && (size_t)(paid_end - (target + done)) >= TD_HUGE_PAGE) {
        td_take_huge_page(target + done);
    }
    write_small_pages(pool, segment, target + done, data + done, size - done);
}

/* It has copies of what the loop may change meanwhile. */
typedef struct write_chore {
    td_chore chore;
    td_block_pool pool;
    td_segment segment;
    td_pages pages;
    char *target;
    const char *data;
    size_t size;
    const char *paid_end;
} write_chore;

static void run_write(td_chore *chore)
{
    write_chore *self = (write_chore *)chore;
    td_segment_write(&self->pool, &self->segment, self->target, self->data, self->size,
                     self->paid_end);
}

/* They part at the edges of huge pages, so that no two threads make the same one. */
void td_segment_write_later(td_block_pool *pool, td_segment *segment, char *target,
                            const char *data, size_t size, const char *paid_end)
{
    for (size_t part = 0; size > 0 && !segment->pages->adopted;
         target += part, data += part, size -= part) {
        write_chore *added = td_chore_add(pool, sizeof *added, run_write, &segment->block);
        if (!added) {
            td_segment_write(pool, segment, target, data, size, paid_end);
            return;
        }
        part = TD_MIN(size, CHORE_SIZE - (uintptr_t)target % TD_HUGE_PAGE);
        *added = (write_chore){
            added->chore, {.page_size = pool->page_size, .expendable = pool->expendable},
            *segment,     *segment->pages,
            target,       data,
            part,         paid_end};
        added->segment.pages = &added->pages;
    }
}

bool td_segment_seal(td_segment *segment)
{
    td_pages *pages = segment->pages;
    if (!pages->sealed && pages->fd >= 0) {
        /* Another thread may not have finished the hole yet, and the seal would stop it. */
        td_shared_pages_free(segment->address, pages->freed);
        pages->sealed = td_shared_file_seal(pages->fd);
    }
    return pages->sealed;
}
