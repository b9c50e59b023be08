#include "tensor/shape.h"

#include <inttypes.h>
#include <stdio.h>

bool td_shape_is_fully_defined(const td_shape *shape)
{
    return shape->rank != TD_UNKNOWN_RANK && td_shape_last_ragged(shape) < 0;
}

int64_t td_shape_element_count(const td_shape *shape)
{
    bool empty = false, overflowed = false;
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0) {
            return -1;
        }
        empty |= shape->dims[i] == 0;
        overflowed |= __builtin_mul_overflow(count, shape->dims[i], &count);
    }
    return shape->rank == TD_UNKNOWN_RANK || (overflowed && !empty) ? -1 : count;
}

int64_t td_shape_extent(const td_shape *shape, size_t size)
{
    int64_t extent = (int64_t)TD_MAX(size, 1);
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] > 0 && __builtin_mul_overflow(extent, shape->dims[i], &extent)) {
            return -1;
        }
    }
    return extent;
}

int td_shape_last_ragged(const td_shape *shape)
{
    for (int i = shape->rank - 1; i >= 0; i--) {
        if (shape->dims[i] == TD_RAGGED) {
            return i;
        }
    }
    return -1;
}

static bool dims_conflict(const td_shape *a, const td_shape *b, int axis)
{
    if (a->dims[axis] != TD_RAGGED && b->dims[axis] != TD_RAGGED) {
        return a->dims[axis] != b->dims[axis];
    }
    td_str a_name = td_shape_name(a, axis), b_name = td_shape_name(b, axis);
    return a_name.data && b_name.data && !td_str_equal(a_name, b_name);
}

bool td_shape_compatible(const td_shape *a, const td_shape *b)
{
    if (a->rank == TD_UNKNOWN_RANK || b->rank == TD_UNKNOWN_RANK) {
        return true;
    }
    if (a->rank != b->rank) {
        return false;
    }
    for (int i = 0; i < a->rank; i++) {
        if (dims_conflict(a, b, i)) {
            return false;
        }
    }
    return true;
}

td_code td_shape_merge(const td_shape *a, const td_shape *b, td_arena *arena, td_shape *merged,
                       td_error *err)
{
    if (!td_shape_compatible(a, b)) {
        return td_fail(err, TD_ERR_SHAPE, "inconsistent shape: %s does not merge with %s",
                       td_shape_format(a).text, td_shape_format(b).text);
    }
    if (a->rank == TD_UNKNOWN_RANK || b->rank == TD_UNKNOWN_RANK) {
        *merged = a->rank == TD_UNKNOWN_RANK ? *b : *a;
        return TD_OK;
    }
    int64_t *dims = TD_ARENA_NEW(arena, int64_t, a->rank);
    td_str *names = td_arena_zeroed(arena, a->rank, sizeof *names);
    if (!dims || !names) {
        return td_fail_memory(err);
    }
    bool named = false;
    for (int i = 0; i < a->rank; i++) {
        dims[i] = TD_MAX(a->dims[i], b->dims[i]);
        if (dims[i] == TD_RAGGED) {
            names[i] = td_shape_name(td_shape_name(a, i).data ? a : b, i);
            named |= names[i].data != NULL;
        }
    }
    *merged = (td_shape){a->rank, dims, named ? names : NULL};
    return TD_OK;
}

td_code td_shape_concatenate(const td_shape *a, const td_shape *b, td_arena *arena,
                             td_shape *joined, td_error *err)
{
    if (a->rank == TD_UNKNOWN_RANK || b->rank == TD_UNKNOWN_RANK) {
        *joined = (td_shape){.rank = TD_UNKNOWN_RANK};
        return TD_OK;
    }
    int rank = a->rank + b->rank;
    int64_t *dims = TD_ARENA_NEW(arena, int64_t, rank);
    td_str *names = TD_ARENA_NEW(arena, td_str, rank);
    if (!dims || !names) {
        return td_fail_memory(err);
    }
    for (int i = 0; i < rank; i++) {
        const td_shape *source = i < a->rank ? a : b;
        int axis = i < a->rank ? i : i - a->rank;
        dims[i] = source->dims[axis];
        names[i] = td_shape_name(source, axis);
    }
    *joined = (td_shape){rank, dims, a->names || b->names ? names : NULL};
    return TD_OK;
}

td_code td_axis_resolve(int64_t axis, int rank, int *resolved, td_error *err)
{
    if (axis < -rank || axis >= rank) {
        return td_fail(err, TD_ERR_RANGE, "axis %" PRId64 " is out of bounds for rank %d", axis,
                       rank);
    }
    *resolved = (int)(axis < 0 ? axis + rank : axis);
    return TD_OK;
}

td_shape_text td_shape_format(const td_shape *shape)
{
    enum {
        DIM_MAX = 24
    };
    if (shape->rank == TD_UNKNOWN_RANK) {
        return (td_shape_text){"(unknown rank)"};
    }
    td_shape_text result = {"["};
    char *at = result.text + 1;
    for (int i = 0; i < shape->rank; i++) {
        at = stpcpy(at, i ? ", " : "");
        td_str name = td_shape_name(shape, i);
        if (at + DIM_MAX + sizeof ", ...]" > result.text + sizeof result.text) {
            at = stpcpy(at, "...");
            break;
        }
        if (name.data) {
            at += snprintf(at, DIM_MAX + 1, "%.*s", (int)TD_MIN(name.size, DIM_MAX), name.data);
        } else if (shape->dims[i] == TD_RAGGED) {
            *at++ = '?';
        } else {
            at += snprintf(at, DIM_MAX + 1, "%" PRId64, shape->dims[i]);
        }
    }
    *at = ']';
    return result;
}
