/* A spec that several callers settle together, so that it matters little who came first. */
#ifndef TD_TENSOR_WIDEN_H
#define TD_TENSOR_WIDEN_H

#include "tensor/conform.h"

/* A copy of the spec that `value` settled, in which `dtype_guessed` marks only integers that came
 * bare. In one row, only scalars count as such. NULL when memory has run out. */
const td_spec *td_spec_mark_bare(const td_spec *spec, const td_value *value, td_form form,
                                 td_arena *arena);

/* Where `other` has floats, marked integers take their dtype, and where it is ragged, so is the
 * result. Gives `spec` itself if that changes nothing. Other differences are left to td_conform. */
td_code td_spec_widen(const td_spec *spec, const td_spec *other, td_arena *arena,
                      const td_spec **widened, td_error *err);

#endif
