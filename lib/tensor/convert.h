/* Conversion of elements between dtypes, and of arrays between layouts. */
#ifndef TD_TENSOR_CONVERT_H
#define TD_TENSOR_CONVERT_H

#include "tensor/value.h"

/* Converts `count` numbers exactly, by the protocol's rules, or fails with `dtype` and names the
 * first that does not fit. Neither side need be aligned. */
td_code td_convert(td_dtype from, const void *source, td_dtype to, void *target, size_t count,
                   td_error *err);

/* td_convert to the spec's dtype. A fraction that a guessed type refuses gets advice. */
td_code td_convert_for(const td_spec *spec, td_dtype from, const void *source, void *target,
                       size_t count, td_error *err);

/* A byte above 1 is a `dtype` error. */
td_code td_bools_check(const void *data, size_t count, td_error *err);

/* Real numbers to float64, which cannot fail. `source` need not be aligned. */
void td_widen(td_dtype from, const void *source, double *target, size_t count);

/* The array in `layout` (NULL for row-major). It borrows the data if that is so already. */
td_code td_array_relayout(const td_array *array, const uint8_t *layout, td_arena *arena,
                          td_array *result, td_error *err);

#endif
