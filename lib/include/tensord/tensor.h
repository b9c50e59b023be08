/* Tensors and row specs, shared by libtensord and libtensord-core.
 *
 * Both are immutable and reference-counted, so any number of threads may use one at once. A
 * function that makes one stores it in its last parameter but one, for the caller to release, and
 * stores nothing there if it fails. `err` is never NULL. What an accessor returns is borrowed, and
 * lasts as long as the handle that it came from. */
#ifndef TENSORD_TENSOR_H
#define TENSORD_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <tensord/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An array (dense or ragged, of numbers or text), or a tuple or record of tensors. */
typedef struct td_tensor td_tensor;

/* A dense array of numbers: a copy of row-major `data`. A rank of 0 is a scalar. */
TD_API td_code td_tensor_new(td_dtype dtype, int rank, const int64_t *dims, const void *data,
                             td_tensor **tensor, td_error *err);

/* The same without a copy. `layout` lists the dimensions from minor to major, or is NULL for
 * row-major. `data` must not change until release(context) is called, on whichever thread lets go
 * of the tensor last. `release` may be NULL, and is not called if this fails. */
TD_API td_code td_tensor_wrap(td_dtype dtype, int rank, const int64_t *dims, const uint8_t *layout,
                              const void *data, void (*release)(void *context), void *context,
                              td_tensor **tensor, td_error *err);

/* A dense array of TD_STRING or TD_BYTES: a copy of `items`, in row-major order. If `sizes` is
 * NULL, each item ends at its NUL. */
TD_API td_code td_tensor_new_text(td_dtype dtype, int rank, const int64_t *dims,
                                  const char *const *items, const size_t *sizes, td_tensor **tensor,
                                  td_error *err);

/* Divides the first dimension of the row-major array `values` into `row_count` ragged rows, and
 * shares its data. `splits` has row_count + 1 numbers, which rise from 0 to that dimension's
 * length. `values` may itself be ragged. */
TD_API td_code td_tensor_new_ragged(const td_tensor *values, const int64_t *splits,
                                    int64_t row_count, td_tensor **tensor, td_error *err);

/* These share their members' data. */
TD_API td_code td_tensor_new_tuple(size_t count, const td_tensor *const *members,
                                   td_tensor **tensor, td_error *err);
TD_API td_code td_tensor_new_record(size_t count, const char *const *names,
                                    const td_tensor *const *members, td_tensor **tensor,
                                    td_error *err);

/* Both take NULL. Retaining a member keeps the whole tensor alive. */
TD_API td_tensor *td_tensor_retain(const td_tensor *tensor);
TD_API void td_tensor_release(td_tensor *tensor);

TD_API td_structure td_tensor_structure(const td_tensor *tensor);

/* The address of the daemon that it was read from, or "local". */
TD_API const char *td_tensor_device(const td_tensor *tensor);

/* Whether its data, or any member's, is mapped from the daemon's memory. */
TD_API bool td_tensor_is_shared(const td_tensor *tensor);

/* Of an array. A tuple or record has TD_DTYPE_UNKNOWN, TD_UNKNOWN_RANK and no elements. */
TD_API td_dtype td_tensor_dtype(const td_tensor *tensor);
TD_API int td_tensor_rank(const td_tensor *tensor);
TD_API const int64_t *td_tensor_dims(const td_tensor *tensor);   /* TD_RAGGED where ragged */
TD_API const uint8_t *td_tensor_layout(const td_tensor *tensor); /* NULL if row-major */
TD_API int64_t td_tensor_element_count(const td_tensor *tensor);

/* The elements in the order of the layout, aligned for their type unless they were wrapped so. */
TD_API const void *td_tensor_data(const td_tensor *tensor);
TD_API size_t td_tensor_data_size(const td_tensor *tensor);

/* Copies a numeric array's elements to `target` in row-major order. Fails with `dtype` unless the
 * array's is `dtype`, and with `shape` unless it has `count` elements. */
TD_API td_code td_tensor_read(const td_tensor *tensor, td_dtype dtype, void *target, int64_t count,
                              td_error *err);

/* One element of a text array, with no NUL after it. NULL if there is no such element. */
TD_API const char *td_tensor_text(const td_tensor *tensor, int64_t index, size_t *size);

/* The `row_count` + 1 row splits that divide dimension `axis`, which is from 1 up to the last
 * ragged dimension. NULL for any other axis. */
TD_API const int64_t *td_tensor_splits(const td_tensor *tensor, int axis, int64_t *row_count);

/* Of a tuple or record. The last three give NULL where there is no such member or name. */
TD_API size_t td_tensor_member_count(const td_tensor *tensor);
TD_API const td_tensor *td_tensor_member(const td_tensor *tensor, size_t index);
TD_API const char *td_tensor_member_name(const td_tensor *tensor, size_t index);
TD_API const td_tensor *td_tensor_field(const td_tensor *tensor, const char *name);

/* DLPack, for dense numeric arrays in host memory. Neither direction copies the data. */
struct DLManagedTensor;

/* On success the tensor owns `managed`, and calls its deleter in the end. Strides may put the
 * dimensions in any order; an array with gaps, repeats or reversals is `invalid`. */
TD_API td_code td_tensor_from_dlpack(struct DLManagedTensor *managed, td_tensor **tensor,
                                     td_error *err);

/* The result keeps the tensor alive until its deleter is called. Its data is for reading only. */
TD_API td_code td_tensor_to_dlpack(const td_tensor *tensor, struct DLManagedTensor **managed,
                                   td_error *err);

/* The same for the form of DLPack 1. What comes in may be read-only, and what goes out is flagged
 * so. Another major version is `invalid`, and stays the caller's to delete. */
struct DLManagedTensorVersioned;
TD_API td_code td_tensor_from_dlpack_versioned(struct DLManagedTensorVersioned *managed,
                                               td_tensor **tensor, td_error *err);
TD_API td_code td_tensor_to_dlpack_versioned(const td_tensor *tensor,
                                             struct DLManagedTensorVersioned **managed,
                                             td_error *err);

/* What one row of a buffer is. */
typedef struct td_row_spec td_row_spec;

/* TD_DTYPE_UNKNOWN and TD_UNKNOWN_RANK leave the choice to the first row. A dimension may be
 * TD_RAGGED. `names` is NULL, or has a name or NULL for each dimension, and only a ragged one may
 * have a name. `layout` is as in td_tensor_wrap. */
TD_API td_code td_row_spec_new(td_dtype dtype, int rank, const int64_t *dims,
                               const char *const *names, const uint8_t *layout, td_row_spec **spec,
                               td_error *err);
TD_API td_code td_row_spec_new_tuple(size_t count, const td_row_spec *const *members,
                                     td_row_spec **spec, td_error *err);
TD_API td_code td_row_spec_new_record(size_t count, const char *const *names,
                                      const td_row_spec *const *members, td_row_spec **spec,
                                      td_error *err);

/* These all behave as their td_tensor namesakes do. */
TD_API td_row_spec *td_row_spec_retain(const td_row_spec *spec);
TD_API void td_row_spec_release(td_row_spec *spec);
TD_API td_structure td_row_spec_structure(const td_row_spec *spec);
TD_API td_dtype td_row_spec_dtype(const td_row_spec *spec);
TD_API int td_row_spec_rank(const td_row_spec *spec);
TD_API const int64_t *td_row_spec_dims(const td_row_spec *spec);
TD_API const uint8_t *td_row_spec_layout(const td_row_spec *spec);
TD_API size_t td_row_spec_member_count(const td_row_spec *spec);
TD_API const td_row_spec *td_row_spec_member(const td_row_spec *spec, size_t index);
TD_API const char *td_row_spec_member_name(const td_row_spec *spec, size_t index);

/* NULL if that dimension has no name. */
TD_API const char *td_row_spec_dim_name(const td_row_spec *spec, int axis);

#ifdef __cplusplus
}
#endif

#endif
