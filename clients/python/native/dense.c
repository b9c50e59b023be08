/* Reads NumPy's arrays. */
#include "arrays.h"

static td_dtype integer_of_size(td_dtype smallest, Py_ssize_t size)
{
    return (td_dtype)(smallest + __builtin_ctz((unsigned)size));
}

/* From the struct module's notation. A byte order that is not ours has no dtype. */
static td_dtype dtype_of(const Py_buffer *buffer)
{
    const char *format = buffer->format;
    format += *format == '=' || *format == '<' || *format == '@';
    if (format[0] == 'Z') {
        return format[1] == 'f'   ? TD_COMPLEX64
               : format[1] == 'd' ? TD_COMPLEX128
                                  : TD_DTYPE_UNKNOWN;
    }
    switch (format[0]) {
    case '?':
        return TD_BOOL;
    case 'b':
    case 'h':
    case 'i':
    case 'l':
    case 'q':
        return integer_of_size(TD_INT8, buffer->itemsize);
    case 'B':
    case 'H':
    case 'I':
    case 'L':
    case 'Q':
        return integer_of_size(TD_UINT8, buffer->itemsize);
    case 'e':
        return TD_FLOAT16;
    case 'f':
        return TD_FLOAT32;
    case 'd':
        return TD_FLOAT64;
    default:
        return TD_DTYPE_UNKNOWN;
    }
}

bool tdpy_view_dense(PyObject *object, tdpy_dense *dense)
{
    bool is_array = (PyObject *)Py_TYPE(object) == tdpy.ndarray;
    if (!is_array && !PyType_IsSubtype(Py_TYPE(object), (PyTypeObject *)tdpy.numpy_scalar)) {
        return false;
    }
    Py_buffer *buffer = &dense->buffer;
    if (PyObject_GetBuffer(object, buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) {
        PyErr_Clear();
        return false;
    }
    dense->dtype = dtype_of(buffer);
    /* A scalar that has no format of its own, such as a date, shows itself as a vector of bytes. */
    if (dense->dtype == TD_DTYPE_UNKNOWN || buffer->ndim > (is_array ? TD_RANK_CEILING : 0)) {
        PyBuffer_Release(buffer);
        return false;
    }
    for (int i = 0; i < buffer->ndim; i++) {
        dense->dims[i] = buffer->shape[i];
    }
    return true;
}
