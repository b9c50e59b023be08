/* Canonical rows (tensor/conform.h) as columns of bytes, which is how they are kept in memory and
 * on disk. Each array has, in order, a column of bounds for each of its splits, one for its offsets
 * if it is text, and one of data. */
#ifndef TD_TENSOR_PARTS_H
#define TD_TENSOR_PARTS_H

#include "tensor/value.h"

#define TD_BOUND sizeof(int64_t)

typedef struct td_column_form {
    size_t scale;  /* runs or bytes here, for each row or each item that the column before counts */
    uint32_t id;   /* stays the same when ragged dimensions are fixed, and their columns go */
    uint8_t width; /* of an element */
    bool bounds;
} td_column_form;

typedef struct td_column_forms {
    size_t count;
    const td_column_form *items;
} td_column_forms;

/* Of a settled spec. */
size_t td_column_count(const td_spec *spec);
void td_column_forms_of(const td_spec *spec, td_column_form *forms);

/* What some rows have for one column. Of bounds, `size` leaves out the first number. */
typedef struct td_part {
    const char *data;
    size_t size;
} td_part;

static inline td_part td_part_empty(void)
{
    static const int64_t no_runs[1];
    return (td_part){(const char *)no_runs, 0};
}

typedef struct td_row_range {
    int64_t start, stop;
} td_row_range;

/* Each fills one part for each column. A slice may overwrite its `whole`. */
void td_parts_of(const td_value *rows, td_part *parts);
void td_parts_slice(td_column_forms forms, const td_part *whole, int64_t start, int64_t stop,
                    td_part *slice);

static inline size_t td_parts_size(const td_part *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += parts[i].size;
    }
    return size;
}

/* The `size` rows that the parts hold. They borrow the parts' bytes, and the spec's names. */
bool td_parts_value(const td_part *parts, const td_spec *spec, int64_t size, td_arena *arena,
                    td_value *rows);

/* Follows the first `rows` rows through the columns, one call for each. Start with {rows, rows}. */
typedef struct td_prefix {
    size_t rows, items;
} td_prefix;

static inline size_t td_prefix_size(td_prefix *walk, const td_column_form *form, const char *data)
{
    size_t count = walk->items * form->scale;
    if (!form->bounds) {
        walk->items = walk->rows;
        return count;
    }
    const int64_t *at = (const int64_t *)data;
    walk->items = count ? (size_t)(at[count] - at[0]) : 0;
    return count * TD_BOUND;
}

/* The same for a part that may come from anywhere: whether it holds just what the rows need. */
bool td_prefix_fits(td_prefix *walk, const td_column_form *form, td_part part);

/* Copies a part's bounds, but for the first, so that they go on from `last`. Returns the new last.
 */
static inline int64_t td_bounds_continue(int64_t *target, int64_t last, td_part part)
{
    const uint64_t *source = (const uint64_t *)part.data;
    uint64_t shift = (uint64_t)last - source[0];
    size_t count = part.size / TD_BOUND;
    for (size_t i = 0; i < count; i++) {
        target[i] = (int64_t)(source[i + 1] + shift);
    }
    return count ? target[count - 1] : last;
}

#endif
