/* The named dimensions of a spec, grouped by name. */
#ifndef TD_TENSOR_NAMED_H
#define TD_TENSOR_NAMED_H

#include "tensor/value.h"

/* A name that stands at different indices in the shapes that use it is `invalid`. */
td_code td_named_check_spec(const td_spec *spec, td_error *err);

/* Members of canonical `rows` that share a name must have the same splits down to it, or `shape`.
 */
td_code td_named_check_rows(const td_spec *spec, const td_value *rows, td_arena *arena,
                            td_error *err);

#endif
