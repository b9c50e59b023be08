#include "store/rowset.h"

#define BOUND sizeof(int64_t)

static const int64_t no_runs[1];

static size_t column_count(const td_spec *spec)
{
    if (spec->structure == TD_ARRAY) {
        return td_split_levels(spec) + td_dtype_is_text(spec->dtype) + 1;
    }
    size_t count = 0;
    for (size_t i = 0; i < spec->count; i++) {
        count += column_count(&spec->members[i]);
    }
    return count;
}

static td_rowset_column *lay_out(const td_spec *spec, td_rowset_column *column)
{
    if (spec->structure != TD_ARRAY) {
        for (size_t i = 0; i < spec->count; i++) {
            column = lay_out(&spec->members[i], column);
        }
        return column;
    }
    size_t splits = td_split_levels(spec), elements = 1;
    for (size_t i = 0; i < (size_t)spec->shape.rank; i++) {
        if (i < splits) {
            *column++ = (td_rowset_column){.scale = 1, .bounds = true};
        } else {
            elements *= (size_t)spec->shape.dims[i];
        }
    }
    bool text = td_dtype_is_text(spec->dtype);
    if (text) {
        *column++ = (td_rowset_column){.scale = elements, .bounds = true};
    }
    *column++ = (td_rowset_column){.scale = text ? 1 : elements * td_dtype_size(spec->dtype)};
    return column;
}

static size_t size_of(size_t count)
{
    return sizeof(td_rowset) + count * sizeof(td_rowset_column);
}

td_rowset *td_rowset_create(td_block_pool *pool, const td_spec *spec)
{
    size_t count = column_count(spec);
    td_rowset *set = td_alloc(pool->budget, size_of(count));
    if (set) {
        set->count = count;
        set->live = 0;
        lay_out(spec, set->columns);
    }
    return set;
}

void td_rowset_free(td_block_pool *pool, td_rowset *set)
{
    if (set) {
        for (size_t i = 0; i < set->count; i++) {
            td_column_free(pool, &set->columns[i].bytes);
        }
        td_free(pool->budget, set, size_of(set->count));
    }
}

typedef struct transfer {
    td_rowset_column *from, *to;
    size_t bytes;
} transfer;

static void transfer_columns(transfer *at, const td_spec *from, const td_spec *to)
{
    if (from->structure != TD_ARRAY) {
        for (size_t i = 0; i < from->count; i++) {
            transfer_columns(at, &from->members[i], &to->members[i]);
        }
        return;
    }
    size_t splits = td_split_levels(from), kept = td_split_levels(to), count = column_count(from);
    for (size_t i = 0; i < count; i++, at->from++) {
        if (i < kept || i >= splits) {
            at->bytes += at->from->bytes.size;
            at->to++->bytes = at->from->bytes;
            at->from->bytes = (td_column){0};
        }
    }
}

void td_rowset_transfer(td_block_pool *pool, td_rowset *from, const td_spec *from_spec,
                        td_rowset *to, const td_spec *to_spec)
{
    transfer at = {from->columns, to->columns, 0};
    transfer_columns(&at, from_spec, to_spec);
    to->live = at.bytes;
    td_rowset_free(pool, from);
}

static inline td_part *array_parts(const td_array *array, td_part *part)
{
    for (int i = 0; i < array->split_count; i++) {
        const td_splits *splits = &array->splits[i];
        *part++ = (td_part){(const char *)splits->at, (size_t)splits->count * BOUND};
    }
    if (td_dtype_is_text(array->dtype)) {
        *part++ = (td_part){(const char *)array->offsets, (size_t)array->count * BOUND};
    }
    *part++ = (td_part){array->data, td_array_data_size(array)};
    return part;
}

static td_part *member_parts(const td_value *rows, td_part *part)
{
    for (size_t i = 0; i < rows->count; i++) {
        const td_value *member = &rows->members[i];
        part = member->structure == TD_ARRAY ? array_parts(&member->array, part)
                                             : member_parts(member, part);
    }
    return part;
}

void td_parts_of(const td_value *canonical_rows, td_part *parts)
{
    if (canonical_rows->structure == TD_ARRAY) {
        array_parts(&canonical_rows->array, parts);
    } else {
        member_parts(canonical_rows, parts);
    }
}

td_part td_part_held(const td_rowset_column *column)
{
    const td_column *bytes = &column->bytes;
    if (bytes->size == 0) {
        return (td_part){(const char *)no_runs, 0};
    }
    return (td_part){bytes->data, bytes->size - (column->bounds ? BOUND : 0)};
}

void td_rowset_parts(const td_rowset *set, td_part *parts)
{
    for (size_t i = 0; i < set->count; i++) {
        parts[i] = td_part_held(&set->columns[i]);
    }
}

/* Follows the first `rows` rows through the columns, one call for each. */
typedef struct prefix {
    size_t rows, items;
} prefix;

static size_t prefix_size(prefix *walk, const td_rowset_column *column, const char *data)
{
    size_t count = walk->items * column->scale;
    if (!column->bounds) {
        walk->items = walk->rows;
        return count;
    }
    const int64_t *at = (const int64_t *)data;
    walk->items = count ? (size_t)(at[count] - at[0]) : 0;
    return count * BOUND;
}

void td_rowset_slice(const td_rowset *set, const td_part *whole, int64_t start, int64_t stop,
                     td_part *slice)
{
    prefix before = {(size_t)start, (size_t)start}, through = {(size_t)stop, (size_t)stop};
    for (size_t i = 0; i < set->count; i++) {
        const char *data = whole[i].data;
        size_t from = prefix_size(&before, &set->columns[i], data);
        size_t to = prefix_size(&through, &set->columns[i], data);
        slice[i] = (td_part){from ? data + from : data, to - from};
    }
}

static int64_t last_bound(td_part bounds)
{
    return ((const int64_t *)bounds.data)[bounds.size / BOUND];
}

/* Bounds count on for ever, and runs of elements with no bytes can be of any length. */
static bool bounds_fit(const td_rowset_column *column, td_part part)
{
    return last_bound(part) - *(const int64_t *)part.data <=
           INT64_MAX - last_bound(td_part_held(column));
}

bool td_rowset_reserve(td_block_pool *pool, td_rowset *set, const td_part *parts, double fullness)
{
    for (size_t i = 0; i < set->count; i++) {
        td_rowset_column *column = &set->columns[i];
        size_t size = parts[i].size;
        if (column->bounds && size > 0) {
            if (!bounds_fit(column, parts[i])) {
                return false;
            }
            size += column->bytes.size ? 0 : BOUND;
        }
        if (TD_UNLIKELY(size > column->bytes.room) &&
            !td_column_grow(pool, &column->bytes, size, fullness)) {
            return false;
        }
    }
    return true;
}

static void write_bounds(td_rowset *set, td_column *column, td_part part)
{
    if (column->size == 0) {
        memset(td_column_extend(column, BOUND), 0, BOUND);
        set->live += BOUND;
    }
    const int64_t *source = (const int64_t *)part.data;
    int64_t *target = (int64_t *)td_column_extend(column, part.size);
    int64_t base = target[-1], origin = source[0];
    for (size_t i = 0; i < part.size / BOUND; i++) {
        target[i] = base + (source[i + 1] - origin);
    }
}

void td_rowset_write(td_block_pool *pool, td_rowset *set, const td_part *parts)
{
    for (size_t i = 0; i < set->count; i++) {
        td_rowset_column *column = &set->columns[i];
        set->live += parts[i].size;
        if (!column->bounds) {
            td_column_write(pool, &column->bytes, parts[i].data, parts[i].size);
        } else if (parts[i].size > 0) {
            write_bounds(set, &column->bytes, parts[i]);
        }
    }
}

static void drop(td_block_pool *pool, td_rowset *set, int64_t rows,
                 void (*drop_bytes)(td_block_pool *, td_column *, size_t))
{
    prefix walk = {(size_t)rows, (size_t)rows};
    for (size_t i = 0; i < set->count; i++) {
        td_rowset_column *column = &set->columns[i];
        size_t size = prefix_size(&walk, column, column->bytes.data);
        if (column->bounds && size + BOUND == column->bytes.size) {
            size += BOUND;
        }
        set->live -= size;
        drop_bytes(pool, &column->bytes, size);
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

size_t td_rowset_held(const td_rowset *set)
{
    size_t held = 0;
    for (size_t i = 0; i < set->count; i++) {
        held += td_column_held(&set->columns[i].bytes);
    }
    return held;
}
