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

/* Checks what a caller of a public function says of a dense numeric array, and makes a value of it
 * that has no data yet. It borrows `dims` and `layout`. */
td_code td_value_describe_dense(td_dtype dtype, int rank, const int64_t *dims,
                                const uint8_t *layout, td_value *value, td_error *err);

const td_value *td_tensor_value(const td_tensor *tensor);

/* For the handles' own files: the names of a record's members, checked. */
td_code td_handle_names(const char *const *names, size_t count, td_arena *arena,
                        const td_str **checked, td_error *err);

/* A handle on a copy of `view`, which it checks. */
td_code td_row_spec_from_view(const td_spec *view, td_row_spec **spec, td_error *err);

const td_spec *td_row_spec_view(const td_row_spec *spec);

#endif
