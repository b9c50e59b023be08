#include "tensor/layout.h"

#include "tensor/convert.h"

/* The side of the squares in which a transpose is copied, so that both ends stay in cache. */
#define TILE 32

bool td_layout_equal(const uint8_t *a, const uint8_t *b, int rank)
{
    for (int i = 0; a != b && i < rank; i++) {
        if (td_layout_axis(a, rank, i) != td_layout_axis(b, rank, i)) {
            return false;
        }
    }
    return true;
}

td_code td_layout_check(const uint8_t *layout, const td_shape *shape, td_dtype dtype, td_error *err)
{
    if (!layout) {
        return TD_OK;
    }
    if (shape->rank == TD_UNKNOWN_RANK) {
        return td_fail(err, TD_ERR_INVALID, "a layout needs a shape");
    }
    bool seen[UINT8_MAX + 1] = {false};
    for (int i = 0; i < shape->rank; i++) {
        if (layout[i] >= shape->rank || seen[layout[i]]) {
            return td_fail(
                err, TD_ERR_INVALID,
                "a layout must name each dimension from 0 to %d once, got %d at index %d",
                shape->rank - 1, layout[i], i);
        }
        seen[layout[i]] = true;
    }
    if (!td_layout_equal(layout, NULL, shape->rank) &&
        (td_dtype_is_text(dtype) || !td_shape_is_fully_defined(shape))) {
        return td_fail(err, TD_ERR_INVALID,
                       "only a fully defined numeric shape may have a layout other than row-major, "
                       "got %s %s",
                       td_dtype_name(dtype), td_shape_format(shape).text);
    }
    return TD_OK;
}

void td_layout_strides(const uint8_t *layout, int rank, const int64_t *dims, int64_t *strides)
{
    int64_t stride = 1;
    for (int i = 0; i < rank; i++) {
        int axis = td_layout_axis(layout, rank, i);
        strides[axis] = stride;
        stride *= dims[axis];
    }
}

td_code td_layout_of_rows(const uint8_t *row_layout, int row_rank, td_arena *arena,
                          const uint8_t **layout, td_error *err)
{
    *layout = NULL;
    if (td_layout_equal(row_layout, NULL, row_rank)) {
        return TD_OK;
    }
    uint8_t *order = td_arena_alloc(arena, (size_t)row_rank + 1);
    if (!order) {
        return td_fail_memory(err);
    }
    for (int i = 0; i < row_rank; i++) {
        order[i] = row_layout[i] + 1;
    }
    order[row_rank] = 0;
    *layout = order;
    return TD_OK;
}

/* A dimension longer than 1, with its strides in bytes. */
typedef struct walk {
    int64_t length, from, to;
} walk;

static inline void copy_tiles(const char *source, char *target, walk inner, walk outer, size_t size)
{
    for (int64_t top = 0; top < outer.length; top += TILE) {
        for (int64_t left = 0; left < inner.length; left += TILE) {
            for (int64_t i = top; i < TD_MIN(top + TILE, outer.length); i++) {
                for (int64_t j = left; j < TD_MIN(left + TILE, inner.length); j++) {
                    memcpy(target + i * outer.to + j * inner.to,
                           source + i * outer.from + j * inner.from, size);
                }
            }
        }
    }
}

static void copy_walks(const char *source, char *target, const walk *walks, int count, size_t size)
{
    if (count > 2) {
        walk last = walks[count - 1];
        for (int64_t i = 0; i < last.length; i++) {
            copy_walks(source + i * last.from, target + i * last.to, walks, count - 1, size);
        }
    } else if (size == 1) { /* a constant size makes each memcpy one move */
        copy_tiles(source, target, walks[0], walks[1], 1);
    } else if (size == 2) {
        copy_tiles(source, target, walks[0], walks[1], 2);
    } else if (size == 4) {
        copy_tiles(source, target, walks[0], walks[1], 4);
    } else if (size == 8) {
        copy_tiles(source, target, walks[0], walks[1], 8);
    } else {
        copy_tiles(source, target, walks[0], walks[1], 16);
    }
}

/* Lists the target's most minor dimension, then the source's, then the rest. Returns how many there
 * are, or 0 if the elements are in the right order already. */
static int plan_walks(const td_array *array, const uint8_t *layout, walk *walks)
{
    int64_t from[TD_RANK_CEILING], to[TD_RANK_CEILING];
    int64_t size = (int64_t)td_dtype_size(array->dtype);
    td_layout_strides(array->layout, array->rank, array->dims, from);
    td_layout_strides(layout, array->rank, array->dims, to);
    int count = 0;
    bool moves = false;
    for (int i = 0; i < array->rank; i++) {
        int axis = td_layout_axis(layout, array->rank, i);
        if (array->dims[axis] == 1) {
            continue;
        }
        walk next = {array->dims[axis], from[axis] * size, to[axis] * size};
        moves |= next.from != next.to;
        walks[count] = next;
        if (count > 1 && next.from == size) {
            walks[count] = walks[1];
            walks[1] = next;
        }
        count++;
    }
    return moves && count >= 2 ? count : 0;
}

td_code td_array_relayout(const td_array *array, const uint8_t *layout, td_arena *arena,
                          td_array *result, td_error *err)
{
    td_array moved = *array;
    moved.layout = td_layout_equal(layout, NULL, array->rank) ? NULL : layout;
    walk walks[TD_RANK_CEILING];
    bool same = array->count == 0 || td_layout_equal(array->layout, layout, array->rank);
    int count = same ? 0 : plan_walks(array, layout, walks);
    if (count > 0) {
        char *data = td_arena_alloc(arena, td_array_data_size(array));
        if (!data) {
            return td_fail_memory(err);
        }
        copy_walks(array->data, data, walks, count, td_dtype_size(array->dtype));
        moved.data = data;
    }
    *result = moved;
    return TD_OK;
}
