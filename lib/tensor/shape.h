/* Partial shapes: the rank, or any dimension, may be unknown. */
#ifndef TD_TENSOR_SHAPE_H
#define TD_TENSOR_SHAPE_H

#include "base/arena.h"
#include "base/error.h"
#include "base/limits.h"

/* A view: it owns nothing. */
typedef struct td_shape {
    int rank;            /* or TD_UNKNOWN_RANK */
    const int64_t *dims; /* each a length or TD_RAGGED */
    const td_str *names; /* NULL, or one for each dimension, with NULL data where it has none */
} td_shape;

bool td_shape_is_fully_defined(const td_shape *shape);

/* -1 unless the shape is fully defined and the product fits. */
int64_t td_shape_element_count(const td_shape *shape);

/* The index of the last ragged dimension, or -1. */
int td_shape_last_ragged(const td_shape *shape);

bool td_shape_compatible(const td_shape *a, const td_shape *b);

/* Unknown yields to a name, and both to a number. A conflict is a `shape` error. */
td_code td_shape_merge(const td_shape *a, const td_shape *b, td_arena *arena, td_shape *merged,
                       td_error *err);

/* Of unknown rank if either is. */
td_code td_shape_concatenate(const td_shape *a, const td_shape *b, td_arena *arena,
                             td_shape *joined, td_error *err);

/* Resolves an axis that may count from the end. One out of bounds is a `range` error. */
td_code td_axis_resolve(int64_t axis, int rank, int *resolved, td_error *err);

/* The name of a dimension, with NULL data if it has none. */
static inline td_str td_shape_name(const td_shape *shape, int axis)
{
    return shape->names ? shape->names[axis] : (td_str){0};
}

/* The bytes of `size`-byte elements in the dimensions that are neither ragged nor 0, or -1 if that
 * overflows. A shape that passes has no product of dimensions that overflows. */
int64_t td_shape_extent(const td_shape *shape, size_t size);

/* "[3, ?, T]", for messages: td_shape_format(&shape).text */
typedef struct td_shape_text {
    char text[200];
} td_shape_text;
td_shape_text td_shape_format(const td_shape *shape);

#endif
