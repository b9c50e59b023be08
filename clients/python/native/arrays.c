/* Makes NumPy's arrays. */
#include "arrays.h"

#include "tensor/ragged.h"

/* Below this a copy is quicker, and does not keep the rest of the reply alive. */
#define SHARE_LEAST (16 * TD_KIB)

/* Lends a part of a reply to an array. */
typedef struct memory {
    PyObject base;
    td_reply *reply;
    void *data;
    size_t size;
} memory;

static PyTypeObject *memory_type;

static int memory_get_buffer(memory *self, Py_buffer *buffer, int flags)
{
    return PyBuffer_FillInfo(buffer, &self->base, self->data, (Py_ssize_t)self->size, 0, flags);
}

static void memory_dealloc(memory *self)
{
    td_reply_release(self->reply);
    tdpy_free(&self->base);
}

bool tdpy_add_memory_type(PyObject *module)
{
    static PyType_Slot slots[] = {
        {Py_bf_getbuffer, memory_get_buffer}, {Py_tp_dealloc, memory_dealloc}, {0, NULL}};
    static PyType_Spec spec = {"tensord._native.Memory", sizeof(memory), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    memory_type = tdpy_add_type(module, &spec);
    return memory_type != NULL;
}

static PyObject *new_numbers(int count, const int64_t *numbers)
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (!number || PyTuple_SetItem(tuple, i, number) < 0) {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

/* Both of these take the references to their objects, which may be NULL. */
static PyObject *call_method(PyObject *array, const char *method, PyObject *argument)
{
    PyObject *result =
        array && argument ? PyObject_CallMethod(array, method, "(O)", argument) : NULL;
    Py_XDECREF(array);
    Py_XDECREF(argument);
    return result;
}

static PyObject *call_with(PyObject *function, PyObject *first, PyObject *second)
{
    PyObject *result = first ? PyObject_CallFunctionObjArgs(function, first, second, NULL) : NULL;
    Py_XDECREF(first);
    return result;
}

PyObject *tdpy_new_array(td_dtype dtype, int rank, const int64_t *dims, void **data)
{
    PyObject *array = call_with(tdpy.empty, new_numbers(rank, dims), tdpy.dtypes[dtype]);
    Py_buffer buffer;
    if (!array || PyObject_GetBuffer(array, &buffer, PyBUF_WRITABLE) < 0) {
        Py_XDECREF(array);
        return NULL;
    }
    *data = buffer.buf;
    PyBuffer_Release(&buffer);
    return array;
}

static PyObject *copied(td_dtype dtype, int rank, const int64_t *dims, const void *data,
                        size_t size)
{
    void *target = NULL;
    PyObject *array = tdpy_new_array(dtype, rank, dims, &target);
    if (array && size > 0) {
        memcpy(target, data, size);
    }
    return array;
}

PyObject *tdpy_new_vector(const int64_t *numbers, int64_t count)
{
    return copied(TD_INT64, 1, &count, numbers, (size_t)count * sizeof *numbers);
}

static PyObject *shared(const td_array *array, int rank, const int64_t *dims, td_reply *reply)
{
    memory *owner = (memory *)PyType_GenericAlloc(memory_type, 0);
    if (!owner) {
        return NULL;
    }
    owner->reply = td_reply_retain(reply);
    owner->data = (void *)array->data;
    owner->size = td_array_data_size(array);
    PyObject *shape = new_numbers(rank, dims);
    PyObject *result = shape ? PyObject_CallFunctionObjArgs(tdpy.ndarray, shape,
                                                            tdpy.dtypes[array->dtype], owner, NULL)
                             : NULL;
    Py_XDECREF(shape);
    Py_DECREF(&owner->base);
    return result;
}

/* Objects, because NumPy's own text is padded to the longest and loses trailing NULs. */
static PyObject *texts(const td_array *array, int rank, const int64_t *dims)
{
    PyObject *list = PyList_New(array->count);
    for (int64_t i = 0; list && i < array->count; i++) {
        td_str text = td_array_text(array, i);
        PyObject *item = array->dtype == TD_STRING
                             ? PyUnicode_DecodeUTF8(text.data, (Py_ssize_t)text.size, "replace")
                             : PyBytes_FromStringAndSize(text.data, (Py_ssize_t)text.size);
        if (!item || PyList_SetItem(list, i, item) < 0) {
            Py_CLEAR(list);
        }
    }
    PyObject *flat = call_with(tdpy.array, list, tdpy.dtypes[array->dtype]);
    return !flat || rank == 1 ? flat : call_method(flat, "reshape", new_numbers(rank, dims));
}

/* The array's elements, in the order in which they lie, under these dimensions. */
static PyObject *elements(const td_array *array, int rank, const int64_t *dims, td_reply *reply)
{
    if (td_dtype_is_text(array->dtype)) {
        return texts(array, rank, dims);
    }
    size_t size = td_array_data_size(array);
    PyObject *result = size < SHARE_LEAST ? copied(array->dtype, rank, dims, array->data, size)
                                          : shared(array, rank, dims, reply);
    return array->dtype == TD_BFLOAT16 ? call_with(tdpy.from_bfloat16_bits, result, NULL) : result;
}

static PyObject *transposed(const td_array *array, td_reply *reply)
{
    int64_t stored[TD_RANK_CEILING] = {0}, axes[TD_RANK_CEILING] = {0};
    for (int place = 0; place < array->rank; place++) {
        int axis = array->layout[array->rank - 1 - place];
        stored[place] = array->dims[axis];
        axes[axis] = place;
    }
    PyObject *result = elements(array, array->rank, stored, reply);
    return result ? call_method(result, "transpose", new_numbers(array->rank, axes)) : NULL;
}

static PyObject *ragged(const td_array *array, td_reply *reply)
{
    int levels = array->split_count;
    int64_t dims[TD_RANK_CEILING];
    memcpy(dims, array->dims + levels, (size_t)(array->rank - levels) * sizeof *dims);
    dims[0] = td_splits_total(array->splits[levels - 1]);

    PyObject *nested = PyTuple_New(levels);
    for (int k = 0; nested && k < levels; k++) {
        PyObject *splits = tdpy_new_vector(array->splits[k].at, array->splits[k].count + 1);
        if (!splits || PyTuple_SetItem(nested, k, splits) < 0) {
            Py_CLEAR(nested);
        }
    }
    /* That module imports this one, so it cannot be looked up beforehand. */
    PyObject *assemble = nested ? tdpy_import("tensord._ragged_value", "assemble") : NULL;
    PyObject *result =
        assemble ? call_with(assemble, elements(array, array->rank - levels, dims, reply), nested)
                 : NULL;
    Py_XDECREF(assemble);
    Py_XDECREF(nested);
    return result;
}

static PyObject *scalar(const td_array *array, td_reply *reply)
{
    PyObject *vector = elements(array, 1, &array->count, reply);
    PyObject *result = vector ? PySequence_GetItem(vector, 0) : NULL;
    Py_XDECREF(vector);
    return result;
}

static bool add_member(PyObject *members, const td_value *value, size_t index, td_reply *reply)
{
    PyObject *member = tdpy_from_value(&value->members[index], reply);
    if (!member || value->structure == TD_TUPLE) {
        return member && PyTuple_SetItem(members, (Py_ssize_t)index, member) == 0;
    }
    td_str text = value->names[index];
    PyObject *name = PyUnicode_DecodeUTF8(text.data, (Py_ssize_t)text.size, "replace");
    bool ok = name && PyDict_SetItem(members, name, member) == 0;
    Py_XDECREF(name);
    Py_DECREF(member);
    return ok;
}

PyObject *tdpy_from_value(const td_value *value, td_reply *reply)
{
    const td_array *array = &value->array;
    if (value->structure == TD_ARRAY) {
        return array->split_count > 0 ? ragged(array, reply)
               : array->rank == 0     ? scalar(array, reply)
               : array->layout        ? transposed(array, reply)
                                      : elements(array, array->rank, array->dims, reply);
    }
    PyObject *members =
        value->structure == TD_TUPLE ? PyTuple_New((Py_ssize_t)value->count) : PyDict_New();
    for (size_t i = 0; members && i < value->count; i++) {
        if (!add_member(members, value, i, reply)) {
            Py_CLEAR(members);
        }
    }
    return members;
}
