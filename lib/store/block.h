/* Blocks: the reference-counted memory that columns are made of. A column holds one reference and
 * each pin another, and bytes that a pin can see are never moved or written again. */
#ifndef TD_STORE_BLOCK_H
#define TD_STORE_BLOCK_H

#include <stdalign.h>
#include <stdint.h>

#include "base/macros.h"
#include "base/memory.h"
#include "base/str.h"
#include "store/heap.h"

#define TD_SLOW_TO_FREE (4 * TD_MIB)

/* A memfd that nobody can change, and where it is mapped. */
typedef struct td_sealed_file {
    const char *data;
    size_t size;
    int fd;
} td_sealed_file;

/* What all of a store's blocks draw on. */
typedef struct td_block_pool {
    td_budget *budget;
    size_t page_size, largest_segment;
    size_t descriptors_left, mappings_left;
    size_t mapped; /* the part of its charges that is for segments */
    td_heap heap;
    td_str expendable;      /* see td_store_expend */
    td_sealed_file offered; /* to the write that is being prepared; see td_chain_adopt */
    struct td_chores *chores, *gathering; /* see store/chores.h */
    void *context;
    void (*dispose)(void *context, void (*release)(void *garbage), void *garbage, size_t size);
} td_block_pool;

/* With no descriptors, a pool never maps anything. */
td_block_pool td_block_pool_make(td_budget *budget, size_t max_descriptors);

/* A heap block's bytes follow this header. A mapped one is the start of a td_segment. */
typedef struct td_block {
    alignas(16) size_t size;
    uint32_t references;
    bool mapped;
    bool one_of_many; /* that go at once, and together are slow to free */
    uint16_t place;   /* see store/heap.h */
} td_block;

static inline char *td_block_bytes(td_block *block)
{
    return (char *)(block + 1);
}

/* Makes a heap block of at least `size` bytes, or resizes one that has a single reference. NULL
 * leaves it as it was. */
td_block *td_block_resize(td_block_pool *pool, td_block *block, size_t size);

/* NULL is harmless. */
void td_block_release(td_block_pool *pool, td_block *block);

/* Sparse shared memory, which outlives any one address that it is mapped at. */
typedef struct td_pages {
    uint32_t references;
    int fd; /* -1 if the memory is anonymous */
    bool sealed;
    bool is_bundle; /* see store/bundle.h */
    bool adopted;   /* it has had its rows from the start, and cannot be written */
    bool reused;    /* all its pages are there, from rows that have gone */
    size_t size;
    size_t charged;           /* apart from what its chain pays; refunded with the last reference */
    struct td_segment *owner; /* the one that is in a chain, if any */

    /* See store/trim.h. */
    size_t dead, freed; /* whole pages at the start: drained, and of those, given back */
    size_t column_size; /* when it last left some behind */
} td_pages;

/* The budget, for the pages of segments. */
bool td_pages_charge(td_block_pool *pool, size_t size);
void td_pages_refund(td_block_pool *pool, size_t size);

typedef struct td_segment {
    td_block block;
    char *address;
    td_pages *pages;
    struct td_segment *next; /* while it is in a chain */
} td_segment;

/* Both map over address space that the caller has reserved, and return NULL if they cannot. The
 * second shows the first `size` bytes at another address too. */
td_segment *td_segment_create(td_block_pool *pool, char *address, size_t size);
td_segment *td_segment_mirror(td_block_pool *pool, const td_segment *segment, char *address,
                              size_t size);

/* As td_segment_create, with the first `size` bytes of the file that the pool is offered. */
td_segment *td_segment_adopt(td_block_pool *pool, char *address, size_t size);

static inline bool td_segment_is_pinned(const td_segment *segment)
{
    return segment->block.references > 1 || segment->pages->references > 1;
}

/* Copies many bytes to a place inside the segment, faster than memcpy would fault them in. Up to
 * `paid_end`, it may also take pages for the writes that follow. */
void td_segment_write(const td_block_pool *pool, td_segment *segment, char *target,
                      const char *data, size_t size, const char *paid_end);

/* The same, left as chores if the change that is being applied may leave any. */
void td_segment_write_later(td_block_pool *pool, td_segment *segment, char *target,
                            const char *data, size_t size, const char *paid_end);

/* Makes its descriptor safe to give to a client. False if it has none, or cannot be sealed. */
bool td_segment_seal(td_segment *segment);

/* Faults in mapped pages with one system call. */
void td_pages_populate(const td_block_pool *pool, char *start, size_t size);

#endif
