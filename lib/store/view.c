#include "store/read.h"
#include "store/state.h"

/* Each column's blocks come together, in the order of their addresses. */
struct td_pin {
    td_block_pool *pool;
    size_t count;
    td_block *blocks[];
};

static td_pin *pin_rows(td_block_pool *pool, const td_rowset *rows, td_arena *arena)
{
    size_t count = 0;
    for (size_t i = 0; i < rows->forms.count; i++) {
        count += td_column_pin(&rows->columns[i], NULL);
    }
    td_pin *pin = td_arena_alloc(arena, sizeof *pin + count * sizeof(td_block *));
    if (pin) {
        pin->pool = pool;
        pin->count = 0;
        for (size_t i = 0; i < rows->forms.count; i++) {
            pin->count += td_column_pin(&rows->columns[i], pin->blocks + pin->count);
        }
    }
    return pin;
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

static td_code make_view(td_entry *entry, td_arena *arena, td_view *view, td_error *err)
{
    *view = (td_view){.first = entry->first, .size = entry->size};
    TD_TRY(td_entry_check_kind(entry, TD_KINDS_WITH_ROWS, err));
    const td_spec *spec = entry->spec_size ? td_spec_copy(entry->spec, arena) : entry->spec;
    if (!spec) {
        return td_fail_memory(err);
    }
    if (entry->size == 0) {
        return td_rows_empty(spec, arena, &view->rows, err);
    }
    if (!td_rowset_value(entry->rows, spec, entry->size, arena, &view->rows) ||
        !(view->pin = pin_rows(&entry->store->pool, entry->rows, arena))) {
        return td_fail_memory(err);
    }
    return TD_OK;
}

td_code td_entry_view(td_entry *entry, td_arena *arena, td_view *view, td_error *err)
{
    return td_name_error(td_entry_name(entry), make_view(entry, arena, view, err), err);
}
