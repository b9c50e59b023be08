/* Looks inside DLPack's capsules. None is consumed, so each still deletes its own array. */
#include "capsules.h"

#include "arrays.h"
#include "tensor/dlpack.h"

static DLTensor *open_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, "dltensor")) {
        return &((DLManagedTensor *)PyCapsule_GetPointer(capsule, "dltensor"))->dl_tensor;
    }
    DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    td_error err;
    if (!managed) {
        tdpy_raise_expected(TD_ERR_DTYPE, "a capsule of DLPack", capsule);
        return NULL;
    }
    if (td_dlpack_check_version(managed, &err) != TD_OK) {
        tdpy_raise(&err);
        return NULL;
    }
    return &managed->dl_tensor;
}

/* The dtype's name, the data's address, the shape, and the strides in elements or None. */
static PyObject *describe_dlpack(PyObject *module, PyObject *capsule)
{
    (void)module;
    const DLTensor *source = open_capsule(capsule);
    td_value value;
    td_error err;
    if (!source) {
        return NULL;
    }
    if (td_dlpack_describe(source, &value, &err) != TD_OK) {
        return tdpy_raise(&err);
    }
    return Py_BuildValue("sKNN", td_dtype_name(value.array.dtype),
                         (unsigned long long)(uintptr_t)source->data + source->byte_offset,
                         tdpy_new_vector(source->shape, source->ndim),
                         source->strides ? tdpy_new_vector(source->strides, source->ndim)
                                         : Py_NewRef(Py_None));
}

/* NumPy exports bfloat16 only as its bits. */
static PyObject *mark_bfloat16(PyObject *module, PyObject *capsule)
{
    (void)module;
    DLTensor *bits = open_capsule(capsule);
    if (!bits) {
        return NULL;
    }
    bits->dtype.code = kDLBfloat;
    Py_RETURN_NONE;
}

PyMethodDef tdpy_capsule_functions[] = {
    {"describe_dlpack", describe_dlpack, METH_O, NULL},
    {"mark_bfloat16", mark_bfloat16, METH_O, NULL},
    {0},
};
