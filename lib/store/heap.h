/* The memory of heap blocks. Small ones share shelves that hold nothing else, so that when rows
 * leave, whole pages come free however many catalog entries stay. For one thread only. */
#ifndef TD_STORE_HEAP_H
#define TD_STORE_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TD_CELL_SIZES 56

/* {0} leaves everything to malloc. */
typedef struct td_heap {
    bool is_managed;
    size_t spare;                         /* freed and not taken again, so perhaps resident */
    struct td_shelf *open[TD_CELL_SIZES]; /* those with a free cell, by the size of their cells */
} td_heap;

/* The size to ask for, which wastes nothing. */
size_t td_heap_fit(const td_heap *heap, size_t size);

/* As realloc and free, but uncharged. Sizes come from td_heap_fit. The caller keeps `place`, which
 * says where on its shelf the memory is. */
void *td_heap_resize(td_heap *heap, void *memory, size_t old_size, size_t size, uint16_t *place);
void td_heap_free(td_heap *heap, void *memory, size_t size, uint16_t place);

#endif
