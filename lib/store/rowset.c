#include "store/rowset.h"

static size_t size_of(size_t count)
{
    return sizeof(td_rowset) + count * (sizeof(td_column) + sizeof(td_column_form));
}

td_rowset *td_rowset_create(td_block_pool *pool, const td_spec *spec)
{
    size_t count = td_column_count(spec);
    td_rowset *set = td_alloc_zeroed(pool->budget, size_of(count));
    if (set) {
        td_column_form *forms = (td_column_form *)(set->columns + count);
        td_column_forms_of(spec, forms);
        set->forms = (td_column_forms){count, forms};
    }
    return set;
}

void td_rowset_free(td_block_pool *pool, td_rowset *set)
{
    if (set) {
        for (size_t i = 0; i < set->forms.count; i++) {
            td_column_free(pool, &set->columns[i]);
        }
        td_block_release(pool, set->next_bundle);
        td_free(pool->budget, set, size_of(set->forms.count));
    }
}

void td_rowset_transfer(td_block_pool *pool, td_rowset *from, td_rowset *to)
{
    for (size_t i = 0, kept = 0; i < from->forms.count && kept < to->forms.count; i++) {
        if (from->forms.items[i].id == to->forms.items[kept].id) {
            to->live += from->columns[i].size;
            to->columns[kept++] = from->columns[i];
            from->columns[i] = (td_column){0};
        }
    }
    to->next_bundle = from->next_bundle;
    from->next_bundle = NULL;
    td_rowset_free(pool, from);
}

static td_part part_held(const td_rowset *set, size_t index)
{
    const td_column *column = &set->columns[index];
    size_t lead = set->forms.items[index].bounds ? TD_BOUND : 0;
    return column->size ? (td_part){column->data, column->size - lead} : td_part_empty();
}

void td_rowset_parts(const td_rowset *set, td_part *parts)
{
    for (size_t i = 0; i < set->forms.count; i++) {
        parts[i] = part_held(set, i);
    }
}

size_t td_rowset_prefix_size(const td_rowset *set, int64_t rows)
{
    td_prefix walk = {(size_t)rows, (size_t)rows};
    size_t size = 0;
    for (size_t i = 0; i < set->forms.count; i++) {
        size += td_prefix_size(&walk, &set->forms.items[i], set->columns[i].data);
    }
    return size;
}

static int64_t last_bound(td_part bounds)
{
    return ((const int64_t *)bounds.data)[bounds.size / TD_BOUND];
}

/* Bounds count on for ever, and runs of elements with no bytes can be of any length. */
static bool bounds_fit(td_part held, td_part added)
{
    return last_bound(added) - *(const int64_t *)added.data <= INT64_MAX - last_bound(held);
}

bool td_rowset_reserve(td_block_pool *pool, td_rowset *set, const td_part *parts, double fullness)
{
    for (size_t i = 0; i < set->forms.count; i++) {
        td_column *column = &set->columns[i];
        size_t size = parts[i].size;
        if (set->forms.items[i].bounds && size > 0) {
            if (!bounds_fit(part_held(set, i), parts[i])) {
                return false;
            }
            size += column->size ? 0 : TD_BOUND;
        }
        if (TD_UNLIKELY(size > column->room) && !td_column_grow(pool, column, size, fullness)) {
            return false;
        }
    }
    return true;
}

static void write_bounds(td_rowset *set, td_column *column, td_part part)
{
    if (column->size == 0) {
        memset(td_column_extend(column, TD_BOUND), 0, TD_BOUND);
        set->live += TD_BOUND;
    }
    int64_t *target = (int64_t *)td_column_extend(column, part.size);
    td_bounds_continue(target, target[-1], part);
}

void td_rowset_write(td_block_pool *pool, td_rowset *set, const td_part *parts)
{
    for (size_t i = 0; i < set->forms.count; i++) {
        set->live += parts[i].size;
        if (!set->forms.items[i].bounds) {
            td_column_write(pool, &set->columns[i], parts[i].data, parts[i].size);
        } else if (parts[i].size > 0) {
            write_bounds(set, &set->columns[i], parts[i]);
        }
    }
}

static void drop(td_block_pool *pool, td_rowset *set, int64_t rows,
                 void (*drop_bytes)(td_block_pool *, td_column *, size_t))
{
    td_prefix walk = {(size_t)rows, (size_t)rows};
    for (size_t i = 0; i < set->forms.count; i++) {
        td_column *column = &set->columns[i];
        size_t size = td_prefix_size(&walk, &set->forms.items[i], column->data);
        if (set->forms.items[i].bounds && size + TD_BOUND == column->size) {
            size += TD_BOUND;
        }
        set->live -= size;
        drop_bytes(pool, column, size);
    }
}

void td_rowset_evict(td_block_pool *pool, td_rowset *set, int64_t rows)
{
    drop(pool, set, rows, td_column_evict);
}

void td_rowset_drain(td_block_pool *pool, td_rowset *set, int64_t rows)
{
    drop(pool, set, rows, td_column_drain);
}

bool td_rowset_make_private(td_block_pool *pool, td_rowset *set, int64_t row)
{
    td_prefix walk = {(size_t)row, (size_t)row};
    for (size_t i = 0; i < set->forms.count; i++) {
        td_column *column = &set->columns[i];
        size_t offset = td_prefix_size(&walk, &set->forms.items[i], column->data);
        offset += set->forms.items[i].bounds && column->size ? TD_BOUND : 0;
        if (!td_column_make_private(pool, column, offset)) {
            return false;
        }
    }
    return true;
}

/* Where a row starts in a column. It reads only the columns of bounds that come just before. */
static size_t offset_of(const td_rowset *set, size_t index, int64_t row)
{
    size_t first = index;
    while (first > 0 && set->forms.items[first - 1].bounds) {
        first--;
    }
    td_prefix walk = {(size_t)row, (size_t)row};
    for (size_t i = first; i < index; i++) {
        td_prefix_size(&walk, &set->forms.items[i], set->columns[i].data);
    }
    return walk.items * set->forms.items[index].scale *
           (set->forms.items[index].bounds ? TD_BOUND : 1);
}

/* Moves the bytes from `start` to `stop` down to `target`. Offsets leave out the leading bound. */
static void move_down(char *data, bool bounds, size_t target, size_t start, size_t stop)
{
    if (target == start) {
        return;
    }
    if (!bounds) {
        memmove(data + target, data + start, stop - start);
        return;
    }
    int64_t *to = (int64_t *)(data + target);
    const int64_t *from = (const int64_t *)(data + start);
    int64_t gap = from[0] - to[0];
    for (size_t i = 1; i <= (stop - start) / TD_BOUND; i++) {
        to[i] = from[i] - gap;
    }
}

static int64_t clip(int64_t row, int64_t size)
{
    return TD_MIN(TD_MAX(row, 0), size);
}

/* The last column goes first, since each is found through the bounds before it. */
void td_rowset_remove(td_block_pool *pool, td_rowset *set, int64_t size, const td_row_range *ranges,
                      size_t count, int64_t shift)
{
    for (size_t i = set->forms.count; i-- > 0;) {
        td_column *column = &set->columns[i];
        bool bounds = set->forms.items[i].bounds;
        size_t kept = 0, start = 0;
        for (size_t k = 0; k <= count; k++) {
            size_t stop = offset_of(set, i, k < count ? clip(ranges[k].start + shift, size) : size);
            move_down(column->data, bounds, kept, start, stop);
            kept += stop - start;
            start = k < count ? offset_of(set, i, clip(ranges[k].stop + shift, size)) : stop;
        }
        kept += bounds && kept ? TD_BOUND : 0;
        set->live -= column->size - kept;
        td_column_truncate(pool, column, kept);
    }
}

size_t td_rowset_held(const td_rowset *set)
{
    size_t held = 0;
    for (size_t i = 0; i < set->forms.count; i++) {
        held += td_column_held(&set->columns[i]);
    }
    return held;
}

bool td_rowset_value(const td_rowset *set, const td_spec *spec, int64_t size, td_arena *arena,
                     td_value *rows)
{
    td_part *parts = TD_ARENA_NEW(arena, td_part, set->forms.count);
    if (parts) {
        td_rowset_parts(set, parts);
    }
    return parts && td_parts_value(parts, spec, size, arena, rows);
}
