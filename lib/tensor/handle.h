/* Between the public handles of <tensord/tensor.h> and the views that the rooms work on. */
#ifndef TD_TENSOR_HANDLE_H
#define TD_TENSOR_HANDLE_H

#include <tensord/tensor.h>

#include "tensor/value.h"

/* Who keeps a tensor's data alive. Any member may be NULL. */
typedef struct td_tensor_owner {
    void (*release)(void *context);
    void *context;
    const char *device; /* copied; NULL for "local" */
    /* Asked about each array's data while the tensor is made. */
    bool (*is_shared)(void *context, const void *data);
} td_tensor_owner;

/* A tensor over a well-formed value. It copies dims, layouts and names, and borrows data, splits
 * and offsets from the owner, which it releases in the end, but not if this fails. */
td_code td_tensor_adopt(const td_value *value, const td_tensor_owner *owner, td_tensor **tensor,
                        td_error *err);

/* The same for a value that lives in `arena`. On success the tensor has taken the arena's memory,
 * and leaves it empty. */
td_code td_tensor_adopt_arena(const td_value *value, td_arena *arena, td_tensor **tensor,
                              td_error *err);

const td_value *td_tensor_value(const td_tensor *tensor);

/* A handle on a copy of `view`, which it checks. */
td_code td_row_spec_from_view(const td_spec *view, td_row_spec **spec, td_error *err);

const td_spec *td_row_spec_view(const td_row_spec *spec);

#endif
