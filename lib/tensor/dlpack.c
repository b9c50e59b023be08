#include "tensor/dlpack.h"

#include <stdlib.h>

#include "tensor/handle.h"
#include "tensor/layout.h"

#define DL_BOOL 6 /* kDLBool, which older headers lack */
#define MAJOR_VERSION 1

static DLDataType dlpack_type(td_dtype dtype)
{
    uint8_t code = td_dtype_is_signed(dtype)     ? kDLInt
                   : td_dtype_is_unsigned(dtype) ? kDLUInt
                   : td_dtype_is_complex(dtype)  ? kDLComplex
                   : dtype == TD_BFLOAT16        ? kDLBfloat
                   : dtype == TD_BOOL            ? DL_BOOL
                                                 : kDLFloat;
    return (DLDataType){code, (uint8_t)(8 * td_dtype_size(dtype)), 1};
}

static td_code find_dtype(DLDataType type, td_dtype *dtype, td_error *err)
{
    for (*dtype = TD_BOOL; *dtype <= TD_COMPLEX128; ++*dtype) {
        DLDataType candidate = dlpack_type(*dtype);
        if (type.code == candidate.code && type.bits == candidate.bits && type.lanes == 1) {
            return TD_OK;
        }
    }
    return td_fail(err, TD_ERR_DTYPE, "no dtype matches DLPack's code %d with %d bits and %d lanes",
                   type.code, type.bits, type.lanes);
}

/* The stride of a dimension of length 1 means nothing. */
static bool strides_match(const DLTensor *source, const uint8_t *layout)
{
    int64_t strides[TD_RANK_CEILING];
    td_layout_strides(layout, source->ndim, source->shape, strides);
    for (int i = 0; i < source->ndim; i++) {
        if (source->shape[i] != 1 && source->strides[i] != strides[i]) {
            return false;
        }
    }
    return true;
}

static void sort_by_stride(const DLTensor *source, uint8_t *layout)
{
    for (int axis = 0; axis < source->ndim; axis++) {
        int place = axis;
        for (; place > 0 && source->strides[layout[place - 1]] >= source->strides[axis]; place--) {
            layout[place] = layout[place - 1];
        }
        layout[place] = (uint8_t)axis;
    }
}

td_code td_dlpack_check_version(const DLManagedTensorVersioned *managed, td_error *err)
{
    if (managed->version.major != MAJOR_VERSION) {
        return td_fail(err, TD_ERR_INVALID, "expected DLPack's version %d, got %u", MAJOR_VERSION,
                       managed->version.major);
    }
    return TD_OK;
}

td_code td_dlpack_describe(const DLTensor *source, td_value *value, td_error *err)
{
    DLDeviceType device = source->device.device_type;
    if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost) {
        return td_fail(err, TD_ERR_INVALID, "expected host memory, got DLPack's device type %d",
                       (int)device);
    }
    td_dtype dtype = TD_DTYPE_UNKNOWN;
    TD_TRY(find_dtype(source->dtype, &dtype, err));
    return td_value_describe_dense(dtype, source->ndim, source->shape, NULL, value, err);
}

static td_code wrap(const DLTensor *source, void (*release)(void *), void *owner,
                    td_tensor **tensor, td_error *err)
{
    td_value value = {0};
    TD_TRY(td_dlpack_describe(source, &value, err));
    uint8_t layout[TD_RANK_CEILING];
    bool reordered = source->strides && value.array.count > 0 && !strides_match(source, NULL);
    if (reordered) {
        sort_by_stride(source, layout);
        if (!strides_match(source, layout)) {
            return td_fail(
                err, TD_ERR_INVALID,
                "the strides have gaps, repeats or reversals: make the array contiguous first");
        }
    }
    const char *data = source->data ? (const char *)source->data + source->byte_offset : NULL;
    return td_tensor_wrap(value.array.dtype, source->ndim, source->shape, reordered ? layout : NULL,
                          data, release, owner, tensor, err);
}

static void delete_imported(void *context)
{
    DLManagedTensor *managed = context;
    if (managed->deleter) {
        managed->deleter(managed);
    }
}

static void delete_imported_versioned(void *context)
{
    DLManagedTensorVersioned *managed = context;
    if (managed->deleter) {
        managed->deleter(managed);
    }
}

td_code td_tensor_from_dlpack(DLManagedTensor *managed, td_tensor **tensor, td_error *err)
{
    if (!managed) {
        return td_fail(err, TD_ERR_INVALID, "the DLPack tensor is NULL");
    }
    return wrap(&managed->dl_tensor, delete_imported, managed, tensor, err);
}

td_code td_tensor_from_dlpack_versioned(DLManagedTensorVersioned *managed, td_tensor **tensor,
                                        td_error *err)
{
    if (!managed) {
        return td_fail(err, TD_ERR_INVALID, "the DLPack tensor is NULL");
    }
    TD_TRY(td_dlpack_check_version(managed, err));
    return wrap(&managed->dl_tensor, delete_imported_versioned, managed, tensor, err);
}

/* Both forms, of which the consumer gets one. */
typedef struct exported {
    DLManagedTensor plain;
    DLManagedTensorVersioned versioned;
    td_tensor *tensor;
    int64_t shape_and_strides[];
} exported;

static void free_exported(exported *made)
{
    td_tensor_release(made->tensor);
    free(made);
}

static void delete_exported(DLManagedTensor *managed)
{
    free_exported(managed->manager_ctx);
}

static void delete_exported_versioned(DLManagedTensorVersioned *managed)
{
    free_exported(managed->manager_ctx);
}

/* Stores one form, in whichever of `plain` and `versioned` is not NULL. */
static td_code lend(const td_tensor *tensor, DLManagedTensor **plain,
                    DLManagedTensorVersioned **versioned, td_error *err)
{
    if (!tensor || (!plain && !versioned)) {
        return td_fail(err, TD_ERR_INVALID, "%s is NULL",
                       tensor ? "the place for the result" : "the tensor");
    }
    const td_array *array = &td_tensor_value(tensor)->array;
    if (td_dtype_size(array->dtype) == 0 || array->split_count > 0) {
        return td_fail(err, TD_ERR_INVALID, "DLPack holds only a dense array of numbers");
    }
    size_t rank = (size_t)array->rank;
    exported *made = malloc(sizeof *made + 2 * rank * sizeof(int64_t));
    if (!made) {
        return td_fail_memory(err);
    }
    int64_t *shape = memcpy(made->shape_and_strides, array->dims, rank * sizeof *shape);
    td_layout_strides(array->layout, array->rank, shape, shape + rank);
    DLTensor view = {.data = (void *)array->data,
                     .device = {kDLCPU, 0},
                     .ndim = array->rank,
                     .dtype = dlpack_type(array->dtype),
                     .shape = shape,
                     .strides = shape + rank};
    made->tensor = td_tensor_retain(tensor);
    made->plain =
        (DLManagedTensor){.dl_tensor = view, .manager_ctx = made, .deleter = delete_exported};
    made->versioned = (DLManagedTensorVersioned){.version = {MAJOR_VERSION, 0},
                                                 .manager_ctx = made,
                                                 .deleter = delete_exported_versioned,
                                                 .flags = DLPACK_FLAG_BITMASK_READ_ONLY,
                                                 .dl_tensor = view};
    if (plain) {
        *plain = &made->plain;
    } else {
        *versioned = &made->versioned;
    }
    return TD_OK;
}

td_code td_tensor_to_dlpack(const td_tensor *tensor, DLManagedTensor **managed, td_error *err)
{
    return lend(tensor, managed, NULL, err);
}

td_code td_tensor_to_dlpack_versioned(const td_tensor *tensor, DLManagedTensorVersioned **managed,
                                      td_error *err)
{
    return lend(tensor, NULL, managed, err);
}
