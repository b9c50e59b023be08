#include <dlpack/dlpack.h>
#include <stdlib.h>

#include "tensor/handle.h"
#include "tensor/layout.h"

#define DL_BOOL 6 /* kDLBool, which older headers lack */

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

static void delete_imported(void *context)
{
    DLManagedTensor *managed = context;
    if (managed->deleter) {
        managed->deleter(managed);
    }
}

td_code td_tensor_from_dlpack(DLManagedTensor *managed, td_tensor **tensor, td_error *err)
{
    if (!managed) {
        return td_fail(err, TD_ERR_INVALID, "the DLPack tensor is NULL");
    }
    const DLTensor *source = &managed->dl_tensor;
    DLDeviceType device = source->device.device_type;
    if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost) {
        return td_fail(err, TD_ERR_INVALID, "expected host memory, got DLPack's device type %d",
                       (int)device);
    }
    td_dtype dtype = TD_DTYPE_UNKNOWN;
    td_value value;
    TD_TRY(find_dtype(source->dtype, &dtype, err));
    TD_TRY(td_value_describe_dense(dtype, source->ndim, source->shape, NULL, &value, err));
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
    return td_tensor_wrap(dtype, source->ndim, source->shape, reordered ? layout : NULL, data,
                          delete_imported, managed, tensor, err);
}

typedef struct exported {
    DLManagedTensor managed;
    int64_t shape_and_strides[];
} exported;

static void delete_exported(DLManagedTensor *managed)
{
    td_tensor_release(managed->manager_ctx);
    free(managed);
}

td_code td_tensor_to_dlpack(const td_tensor *tensor, DLManagedTensor **managed, td_error *err)
{
    if (!tensor || !managed) {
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
    made->managed = (DLManagedTensor){.dl_tensor = {.data = (void *)array->data,
                                                    .device = {kDLCPU, 0},
                                                    .ndim = array->rank,
                                                    .dtype = dlpack_type(array->dtype),
                                                    .shape = shape,
                                                    .strides = shape + rank},
                                      .manager_ctx = td_tensor_retain(tensor),
                                      .deleter = delete_exported};
    *managed = &made->managed;
    return TD_OK;
}
