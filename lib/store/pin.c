#include "store/pin.h"

/* Each column's blocks come together, in the order of their addresses. */
struct td_pin {
    td_block_pool *pool;
    size_t count;
    td_block *blocks[];
};

/* As td_column_pin. With no parts, of whole columns. */
static size_t pin_blocks(const td_rowset *set, const td_part *parts, td_block **blocks)
{
    size_t count = 0;
    for (size_t i = 0; i < set->forms.count; i++) {
        const td_column *column = &set->columns[i];
        td_part part = {column->data, column->size};
        if (parts) {
            part = parts[i];
            part.size += set->forms.items[i].bounds ? TD_BOUND : 0;
        }
        if (part.data && column->size > 0) {
            count += td_column_pin(column, part.data, part.size, blocks ? blocks + count : NULL);
        }
    }
    return count;
}

td_pin *td_pin_parts(td_block_pool *pool, const td_rowset *set, const td_part *parts,
                     td_arena *arena)
{
    size_t count = pin_blocks(set, parts, NULL);
    td_pin *pin = td_arena_alloc(arena, sizeof *pin + count * sizeof(td_block *));
    if (pin) {
        pin->pool = pool;
        pin->count = pin_blocks(set, parts, pin->blocks);
    }
    return pin;
}

td_pin *td_pin_rows(td_block_pool *pool, const td_rowset *set, td_arena *arena)
{
    return td_pin_parts(pool, set, NULL, arena);
}

void td_pin_release(td_pin *pin)
{
    while (pin && pin->count > 0) {
        td_block_release(pin->pool, pin->blocks[--pin->count]);
    }
}

size_t td_pin_share(td_pin *pin, const void *data, size_t size, td_extent *extents, size_t most)
{
    uintptr_t next = (uintptr_t)data;
    size_t count = 0;
    for (size_t i = 0; pin && i < pin->count && size > 0; i++) {
        td_segment *segment = (td_segment *)pin->blocks[i];
        if (!pin->blocks[i]->mapped || next - (uintptr_t)segment->address >= segment->block.size) {
            continue;
        }
        if (count == most || !td_segment_seal(segment)) {
            return 0;
        }
        size_t offset = next - (uintptr_t)segment->address;
        size_t part = TD_MIN(size, segment->block.size - offset);
        extents[count++] = (td_extent){segment->pages->fd, offset, part};
        next += part;
        size -= part;
    }
    return size == 0 ? count : 0;
}
