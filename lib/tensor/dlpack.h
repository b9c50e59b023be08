/* DLPack's types, with those that headers before its version 1 lack. */
#ifndef TD_TENSOR_DLPACK_H
#define TD_TENSOR_DLPACK_H

#include <dlpack/dlpack.h>

#include "tensor/value.h"

#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_FLAG_BITMASK_READ_ONLY 1UL

typedef struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
} DLManagedTensorVersioned;
#endif

/* Under another major version, nothing past the deleter may be read. */
td_code td_dlpack_check_version(const DLManagedTensorVersioned *managed, td_error *err);

/* Checks that the array is in host memory, and has a dtype and a shape that a tensor can have. */
td_code td_dlpack_describe(const DLTensor *source, td_value *value, td_error *err);

#endif
