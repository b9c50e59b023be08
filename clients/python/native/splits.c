#include "splits.h"

#include "arrays.h"
#include "tensor/convert.h"
#include "tensor/ragged.h"

/* An aligned copy of a vector of int64. It must start as zeros, and ends with td_arena_free. */
typedef struct vector {
    td_arena arena;
    const int64_t *at;
    size_t size;
} vector;

/* A converter for "O&". */
static int read_vector(PyObject *given, void *target)
{
    vector *read = target;
    tdpy_dense dense;
    bool viewed = tdpy_view_dense(given, &dense);
    if (viewed && dense.dtype == TD_INT64 && dense.buffer.ndim == 1) {
        read->size = (size_t)dense.dims[0];
        read->at = td_arena_copy(&read->arena, dense.buffer.buf, (size_t)dense.buffer.len);
        if (!read->at) {
            PyErr_NoMemory();
        }
    } else {
        tdpy_raise_expected(TD_ERR_DTYPE, "a contiguous vector of int64", given);
    }
    if (viewed) {
        PyBuffer_Release(&dense.buffer);
    }
    return read->at != NULL;
}

/* Calls `rule` with one or two vectors. */
static PyObject *with_vectors(PyObject *arguments, PyObject *(*rule)(vector *a, vector *b))
{
    vector a = {0}, b = {0};
    PyObject *result = PyArg_ParseTuple(arguments, "O&|O&", read_vector, &a, read_vector, &b)
                           ? rule(&a, &b)
                           : NULL;
    td_arena_free(&a.arena);
    td_arena_free(&b.arena);
    return result;
}

static PyObject *checked(vector *bounds, vector *unused)
{
    (void)unused;
    td_splits splits;
    td_error err;
    return td_splits_from_bounds(bounds->at, bounds->size, &splits, &err) == TD_OK
               ? Py_NewRef(Py_None)
               : tdpy_raise(&err);
}

/* Unlike the protocol's splits, TensorFlow's need not start at 0. */
static bool read_splits(const vector *bounds, td_splits *splits)
{
    td_error err;
    *splits = (td_splits){bounds->at, (int64_t)bounds->size - 1};
    if (bounds->size == 0) {
        tdpy_raise_format(TD_ERR_INVALID, "splits need at least one number, got none");
        return false;
    }
    return td_splits_check(*splits, &err) == TD_OK || tdpy_raise(&err);
}

static PyObject *matched(vector *a, vector *b)
{
    td_splits first, second;
    if (!read_splits(a, &first) || !read_splits(b, &second)) {
        return NULL;
    }
    return PyBool_FromLong(first.at[0] == second.at[0] && td_splits_match(&first, &second, 1));
}

static PyObject *summed(vector *lengths, vector *unused)
{
    (void)unused;
    td_splits splits;
    td_error err;
    return td_splits_from_lengths(lengths->at, lengths->size, &lengths->arena, &splits, &err) ==
                   TD_OK
               ? tdpy_new_vector(splits.at, splits.count + 1)
               : tdpy_raise(&err);
}

static PyObject *repeated(vector *bounds, vector *repeats)
{
    td_splits splits;
    int64_t *indices = NULL;
    size_t count = 0;
    td_error err;
    if (!read_splits(bounds, &splits)) {
        return NULL;
    }
    return td_splits_repeat_ranges(splits, repeats->at, repeats->size, &bounds->arena, &indices,
                                   &count, &err) == TD_OK
               ? tdpy_new_vector(indices, (int64_t)count)
               : tdpy_raise(&err);
}

static PyObject *check_splits(PyObject *module, PyObject *arguments)
{
    (void)module;
    return with_vectors(arguments, checked);
}

static PyObject *splits_match(PyObject *module, PyObject *arguments)
{
    (void)module;
    return with_vectors(arguments, matched);
}

static PyObject *lengths_to_splits(PyObject *module, PyObject *arguments)
{
    (void)module;
    return with_vectors(arguments, summed);
}

static PyObject *repeat_ranges(PyObject *module, PyObject *arguments)
{
    (void)module;
    return with_vectors(arguments, repeated);
}

static PyObject *convert(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *given = NULL;
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "Os", &given, &name)) {
        return NULL;
    }
    td_dtype dtype = td_dtype_from_name(td_str_from(name));
    tdpy_dense dense;
    if (!td_dtype_is_integer(dtype)) {
        return tdpy_raise_format(TD_ERR_DTYPE, "expected an integer dtype, got %s", name);
    }
    if (!tdpy_view_dense(given, &dense)) {
        return tdpy_raise_expected(TD_ERR_DTYPE, "a contiguous array of numbers", given);
    }
    const Py_buffer *source = &dense.buffer;
    void *target = NULL;
    td_error err;
    PyObject *array = tdpy_new_array(dtype, source->ndim, dense.dims, &target);
    if (array && td_convert(dense.dtype, source->buf, dtype, target,
                            (size_t)(source->len / source->itemsize), &err) != TD_OK) {
        Py_DECREF(array);
        array = tdpy_raise(&err);
    }
    PyBuffer_Release(&dense.buffer);
    return array;
}

PyMethodDef tdpy_split_functions[] = {
    {"check_splits", check_splits, METH_VARARGS, NULL},
    {"splits_match", splits_match, METH_VARARGS, NULL},
    {"lengths_to_splits", lengths_to_splits, METH_VARARGS, NULL},
    {"repeat_ranges", repeat_ranges, METH_VARARGS, NULL},
    {"convert", convert, METH_VARARGS, NULL},
    {0},
};
