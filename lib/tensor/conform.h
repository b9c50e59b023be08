/* Turns what a caller sent into rows as they are stored. */
#ifndef TD_TENSOR_CONFORM_H
#define TD_TENSOR_CONFORM_H

#include "tensor/value.h"

typedef enum td_form {
    TD_ONE_ROW,   /* as append takes */
    TD_MANY_ROWS, /* as extend takes: the row axis first */
} td_form;

/* Canonical rows. `value` has the spec's members in the spec's order, and each array has the row
 * axis first and most major, the spec's dtype and layout, TD_RAGGED exactly where the spec has it,
 * and splits for every dimension up to the last ragged one. */
typedef struct td_rows {
    const td_spec *spec; /* the pointer that was passed in, unless these rows settled it */
    int64_t count;
    td_value value;
} td_rows;

/* Checks `value` against `spec`, settles what the spec leaves open, and converts. `shape` is
 * reported before `dtype`, named dimensions must have matching splits, and messages name the
 * field. The result borrows from `value` and `spec` wherever nothing had to change. If there are
 * no rows, the spec may stay unsettled, and `value` is then as td_rows_empty gives it. */
td_code td_conform(const td_value *value, td_form form, const td_spec *spec,
                   const td_limits *limits, td_arena *arena, td_rows *rows, td_error *err);

/* Whether a bare bin stands for rows of this spec: it is numeric and fully defined. */
static inline bool td_spec_takes_raw(const td_spec *spec)
{
    return td_dtype_size(spec->dtype) > 0 && td_shape_is_fully_defined(&spec->shape);
}

/* The row, or rows, that `bytes` hold for such a spec. Any other length is `shape`. */
td_code td_array_from_raw(td_str bytes, td_form form, const td_spec *spec, td_arena *arena,
                          td_array *array, td_error *err);

/* What a buffer with this spec and no rows reads as. It borrows the spec's names. */
td_code td_rows_empty(const td_spec *spec, td_arena *arena, td_value *rows, td_error *err);

#endif
