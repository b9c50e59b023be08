/* The shape half of td_conform, for one array. */
#ifndef TD_TENSOR_FIT_H
#define TD_TENSOR_FIT_H

#include "tensor/conform.h"

/* Gives `rows` the dims, splits and layout of canonical rows, and the dtype that `array` has. */
td_code td_array_fit(const td_array *array, td_form form, const td_spec *spec, td_arena *arena,
                     td_array *rows, td_error *err);

#endif
