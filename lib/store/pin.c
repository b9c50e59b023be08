#include "store/pin.h"

#include "store/trim.h"

#define MOST_KEPT_PER_BYTE 4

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
        td_block *block = pin->blocks[--pin->count];
        td_pages *pages = block->mapped ? ((td_segment *)block)->pages : NULL;
        bool in_use = pages && pages->owner;
        td_block_release(pin->pool, block);
        if (in_use) {
            td_pages_trim(pin->pool, pages);
        }
    }
}

static td_segment *segment_at(const td_pin *pin, size_t index, uintptr_t address)
{
    td_block *block = index < pin->count ? pin->blocks[index] : NULL;
    td_segment *segment = block && block->mapped ? (td_segment *)block : NULL;
    return segment && address - (uintptr_t)segment->address < block->size ? segment : NULL;
}

bool td_pin_share_bundle(td_pin *pin, size_t wanted, td_str *bytes, int *fd)
{
    td_block *block = pin && pin->count > 0 ? pin->blocks[0] : NULL;
    td_segment *bundle = block && block->mapped ? (td_segment *)block : NULL;
    if (!bundle || !bundle->pages->is_bundle || block->size > MOST_KEPT_PER_BYTE * wanted ||
        !td_segment_seal(bundle)) {
        return false;
    }
    *bytes = (td_str){bundle->address, block->size};
    *fd = bundle->pages->fd;
    return true;
}

size_t td_pin_share(td_pin *pin, const void *data, size_t size, td_extent *extents, size_t most)
{
    if (!pin) {
        return 0;
    }
    uintptr_t start = (uintptr_t)data;
    size_t first = 0, count = 0, kept = 0;
    while (first < pin->count && !segment_at(pin, first, start)) {
        first++;
    }
    for (size_t done = 0; done < size; done += extents[count++].size) {
        const td_segment *segment = segment_at(pin, first + count, start + done);
        if (!segment || segment->pages->fd < 0 || count == most) {
            return 0;
        }
        size_t offset = start + done - (uintptr_t)segment->address;
        size_t part = TD_MIN(size - done, segment->block.size - offset);
        extents[count] = (td_extent){segment->pages->fd, offset, part};
        kept += segment->pages->size - segment->pages->freed;
    }
    /* Sealing comes last, since a sealed file cannot give pages back. */
    bool shared = kept <= MOST_KEPT_PER_BYTE * size;
    for (size_t i = 0; i < count && shared; i++) {
        shared = td_segment_seal((td_segment *)pin->blocks[first + i]);
    }
    return shared ? count : 0;
}
