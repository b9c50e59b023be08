/* How first rows settle what a spec leaves open. */
#ifndef TD_TENSOR_SETTLE_H
#define TD_TENSOR_SETTLE_H

#include "tensor/conform.h"

/* Bare [] in extend, which fits every spec and settles nothing. */
static inline bool td_value_is_no_rows(const td_value *value, td_form form)
{
    return form == TD_MANY_ROWS && value->structure == TD_ARRAY && value->array.open_rank &&
           value->array.rank == 1;
}

/* Gives `spec` itself if the value adds nothing, or else a checked spec that borrows from both.
 * Where the two disagree the spec stands, and td_conform says why the value does not fit. */
td_code td_spec_settle(const td_spec *spec, const td_value *value, td_form form,
                       const td_limits *limits, td_arena *arena, const td_spec **settled,
                       td_error *err);

#endif
