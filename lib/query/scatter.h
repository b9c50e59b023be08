/* Contributions to some places of a fold's first axis, as numpy.add.at makes them. */
#ifndef TD_QUERY_SCATTER_H
#define TD_QUERY_SCATTER_H

#include "query/fold.h"

/* Both are one row, so their arrays start with a dimension of 1. The indices are int64, aligned or
 * not, row-major, and count from 0. Each array of `values` has the dtype of the fold's, and a shape
 * that broadcasts to that of the indices followed by the rest of the fold's. */
typedef struct td_scatter {
    const td_value *indices, *values;
} td_scatter;

/* The spec to read values by: this one with no shapes. NULL when memory has run out. */
const td_spec *td_scatter_hint(const td_spec *spec, td_arena *arena);

/* Checks and converts what a caller sent. `*settled` is `spec`, unless that left a dtype open. */
td_code td_scatter_conform(const td_value *indices, const td_value *values, const td_spec *spec,
                           td_op op, const td_limits *limits, td_arena *arena, td_scatter *scatter,
                           const td_spec **settled, td_error *err);

/* Whether it is all that td_scatter says, for a fold of this spec and op. */
bool td_scatter_is_sound(td_scatter scatter, const td_spec *spec, td_op op);

/* As td_fold_check_add and td_fold_add. Only a fold's first contribution takes time that grows with
 * the fold, since it sets every place to the op's identity. */
td_code td_scatter_check_add(const td_fold *fold, td_scatter scatter, td_arena *arena,
                             td_error *err);
void td_scatter_add(td_fold *fold, td_scatter scatter);

#endif
