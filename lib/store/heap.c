#include "store/heap.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/memory.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

#define LARGEST_CELL (8 * TD_KIB)
#define SHELF_SIZE (64 * TD_KIB)
#define MOST_SPARE (4 * TD_MIB)

/* Its cells follow it. Each free one starts with the place of the next. */
typedef struct td_shelf {
    alignas(16) struct td_shelf *previous;
    struct td_shelf *next;
    uint32_t taken, untouched; /* a count of cells, and the place of the first never taken */
    uint16_t free;             /* a place, or 0 */
} td_shelf;

/* Cells grow by 16 bytes up to 256, and then in eight steps to each doubling. */
static int step_bits(size_t size)
{
    return size <= 256 ? 4 : 60 - __builtin_clzll(size - 1);
}

static td_shelf **open_shelves(td_heap *heap, size_t size)
{
    int bits = step_bits(size);
    return &heap->open[(size_t)(bits - 4) * 8 + (size >> bits) - 1];
}

static bool is_cell(const td_heap *heap, size_t size)
{
    return heap->is_managed && size <= LARGEST_CELL;
}

size_t td_heap_fit(const td_heap *heap, size_t size)
{
    return is_cell(heap, size) ? td_round_up(size, (size_t)1 << step_bits(size)) : size;
}

static void *take(td_heap *heap, void *memory, size_t old_size, size_t size)
{
    heap->spare -= TD_MIN(heap->spare, size - TD_MIN(old_size, size));
    return td_realloc(NULL, memory, old_size, size);
}

/* Past what is likely to be taken again soon, pages go back to the system as they are freed. */
static void give(td_heap *heap, char *memory, size_t size)
{
    if (heap->spare < MOST_SPARE) {
        heap->spare += size;
    } else if (heap->is_managed) {
        size_t page = (size_t)getpagesize(), lead = -(uintptr_t)memory % page;
        if (size >= lead + page) {
            madvise(memory + lead, (size - lead) / page * page, MADV_DONTNEED);
        }
    }
    free(memory);
}

static bool is_full(const td_shelf *shelf, size_t size)
{
    return !shelf->free && shelf->untouched + size > SHELF_SIZE;
}

static void add_shelf(td_shelf **list, td_shelf *shelf)
{
    shelf->previous = NULL;
    shelf->next = *list;
    if (*list) {
        (*list)->previous = shelf;
    }
    *list = shelf;
}

static void remove_shelf(td_shelf **list, const td_shelf *shelf)
{
    *(shelf->previous ? &shelf->previous->next : list) = shelf->next;
    if (shelf->next) {
        shelf->next->previous = shelf->previous;
    }
}

/* What a shelf takes from malloc: no more than its cells can use. */
static size_t shelf_size(size_t size)
{
    return SHELF_SIZE - (SHELF_SIZE - sizeof(td_shelf)) % size;
}

static void *take_cell(td_heap *heap, size_t size, uint16_t *place)
{
    td_shelf **list = open_shelves(heap, size), *shelf = *list;
    if (!shelf) {
        shelf = take(heap, NULL, 0, shelf_size(size));
        if (!shelf) {
            return NULL;
        }
        *shelf = (td_shelf){.untouched = sizeof *shelf};
        ASAN_POISON_MEMORY_REGION(shelf + 1, shelf_size(size) - sizeof *shelf);
        *list = shelf;
    }
    *place = shelf->free ? shelf->free : (uint16_t)shelf->untouched;
    char *cell = (char *)shelf + *place;
    ASAN_UNPOISON_MEMORY_REGION(cell, size);
    if (shelf->free) {
        memcpy(&shelf->free, cell, sizeof shelf->free);
    } else {
        shelf->untouched += (uint32_t)size;
    }
    shelf->taken++;
    if (is_full(shelf, size)) {
        remove_shelf(list, shelf);
    }
    return cell;
}

void td_heap_free(td_heap *heap, void *memory, size_t size, uint16_t place)
{
    if (!is_cell(heap, size)) {
        give(heap, memory, size);
        return;
    }
    td_shelf **list = open_shelves(heap, size), *shelf = (td_shelf *)((char *)memory - place);
    if (is_full(shelf, size)) {
        add_shelf(list, shelf);
    }
    memcpy(memory, &shelf->free, sizeof shelf->free);
    ASAN_POISON_MEMORY_REGION(memory, size);
    shelf->free = place;
    if (--shelf->taken == 0) {
        remove_shelf(list, shelf);
        give(heap, (char *)shelf, shelf_size(size));
    }
}

void *td_heap_resize(td_heap *heap, void *memory, size_t old_size, size_t size, uint16_t *place)
{
    if (!is_cell(heap, size) && !(memory && is_cell(heap, old_size))) {
        return take(heap, memory, old_size, size);
    }
    uint16_t old_place = *place;
    void *moved = is_cell(heap, size) ? take_cell(heap, size, place) : take(heap, NULL, 0, size);
    if (moved && memory) {
        memcpy(moved, memory, TD_MIN(old_size, size));
        td_heap_free(heap, memory, old_size, old_place);
    }
    return moved;
}
