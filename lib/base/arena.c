#include "base/arena.h"

#include <stdalign.h>

#define CHUNK_SIZE (16 * TD_KIB)

typedef struct td_arena_chunk {
    struct td_arena_chunk *older;
    size_t size;
    alignas(TD_ARENA_ALIGNMENT) char memory[];
} chunk;

void *td_arena_alloc_chunk(td_arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2) {
        return NULL;
    }
    size = td_round_up(size, TD_ARENA_ALIGNMENT);
    bool alone = size > CHUNK_SIZE / 4; /* leaves the current chunk's room in use */
    size_t room = alone ? size : CHUNK_SIZE;
    bool may_overflow = arena->overflow && size > CHUNK_SIZE;
    chunk *added = may_overflow && size >= arena->overflow_size
                       ? NULL
                       : td_alloc(arena->budget, sizeof(chunk) + room);
    if (!added) {
        return may_overflow ? arena->overflow(arena->overflow_context, size) : NULL;
    }
    added->older = arena->chunks;
    added->size = room;
    arena->chunks = added;
    if (!alone) {
        arena->next = added->memory + size;
        arena->left = room - size;
    }
    return added->memory;
}

void *td_arena_zeroed(td_arena *arena, size_t count, size_t size)
{
    void *memory = td_arena_array(arena, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void *td_arena_copy(td_arena *arena, const void *memory, size_t size)
{
    void *copy = td_arena_alloc(arena, size);
    return copy && size ? memcpy(copy, memory, size) : copy;
}

static void free_chunks(td_arena *arena, bool keep_one)
{
    chunk *kept = NULL;
    for (chunk *each = arena->chunks, *older = NULL; each; each = older) {
        older = each->older;
        if (keep_one && !kept && each->size == CHUNK_SIZE) {
            kept = each;
            kept->older = NULL;
        } else {
            td_free(arena->budget, each, sizeof(chunk) + each->size);
        }
    }
    arena->chunks = kept;
    arena->next = kept ? kept->memory : NULL;
    arena->left = kept ? CHUNK_SIZE : 0;
}

void td_arena_reset(td_arena *arena)
{
    free_chunks(arena, true);
}

void td_arena_free(td_arena *arena)
{
    free_chunks(arena, false);
}
