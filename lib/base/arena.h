/* Memory for one request: taken by moving a pointer, and given back all at once. */
#ifndef TD_BASE_ARENA_H
#define TD_BASE_ARENA_H

#include "base/memory.h"
#include "base/str.h"

typedef enum td_filling {
    TD_FILLED_NOW,
    TD_FILLED_IN_PARTS
} td_filling;

/* {.budget = b} is an empty arena. It may be moved by assignment. One thread uses it at a time. */
typedef struct td_arena {
    td_budget *budget;
    struct td_arena_chunk *chunks; /* newest first */
    char *next;
    size_t left; /* a multiple of the alignment */
    /* Optional. May give a result memory of its own, which the arena's owner frees. */
    void *(*place_result)(struct td_arena *arena, size_t size, td_filling filling);
    /* Optional. Gives a large allocation memory of its own, which the arena's owner frees: one of
     * at least `overflow_size`, or one for which the budget has no room. */
    void *(*overflow)(void *context, size_t size);
    void *overflow_context;
    size_t overflow_size;
    /* Optional. Once another thread sets it, long work may stop short, as nobody wants its result.
     */
    const atomic_bool *unwanted;
} td_arena;

static inline bool td_arena_is_unwanted(const td_arena *arena)
{
    return arena->unwanted && atomic_load_explicit(arena->unwanted, memory_order_relaxed);
}

#define TD_ARENA_ALIGNMENT 16

void *td_arena_alloc_chunk(td_arena *arena, size_t size);

/* Not zeroed. NULL only when memory has run out, even for a size of 0. */
static inline void *td_arena_alloc(td_arena *arena, size_t size)
{
    if (TD_UNLIKELY(size >= arena->left)) {
        return td_arena_alloc_chunk(arena, size);
    }
    void *memory = arena->next;
    size = td_round_up(size, TD_ARENA_ALIGNMENT);
    arena->next += size;
    arena->left -= size;
    return memory;
}

static inline void *td_arena_array(td_arena *arena, size_t count, size_t size)
{
    return td_arena_alloc(arena, td_size_multiply(count, size));
}

#define TD_ARENA_NEW(arena, type, count) ((type *)td_arena_array(arena, count, sizeof(type)))

/* For the elements of an array that a query gives. */
static inline void *td_arena_alloc_result(td_arena *arena, size_t size, td_filling filling)
{
    void *placed = arena->place_result && size <= SIZE_MAX / 2
                       ? arena->place_result(arena, size, filling)
                       : NULL;
    return placed ? placed : td_arena_alloc(arena, size);
}

/* Side by side, `count` pieces of `size` bytes that begin `stride` bytes apart. */
static inline void *td_arena_gather(td_arena *arena, const char *first, size_t stride, size_t count,
                                    size_t size)
{
    char *pieces = td_arena_array(arena, count, size);
    for (size_t i = 0; pieces && i < count; i++) {
        memcpy(pieces + i * size, first + i * stride, size);
    }
    return pieces;
}

void *td_arena_zeroed(td_arena *arena, size_t count, size_t size);
void *td_arena_copy(td_arena *arena, const void *memory, size_t size);

/* Frees everything, but keeps one small chunk, so that small requests allocate nothing. */
void td_arena_reset(td_arena *arena);
void td_arena_free(td_arena *arena);

#endif
