#include "shapes.h"

#include "pack.h"
#include "protocol/message.h"
#include "results.h"

/* It must not move. */
typedef struct held_shape {
    td_shape shape;
    int64_t dims[TD_RANK_CEILING];
} held_shape;

static bool add_dimension(held_shape *held, PyObject *given)
{
    if (held->shape.rank == TD_RANK_CEILING) {
        return tdpy_raise_format(TD_ERR_LIMIT, "a shape has at most %d dimensions",
                                 TD_RANK_CEILING);
    }
    int64_t *length = &held->dims[held->shape.rank++];
    *length = TD_RAGGED;
    if (given == Py_None) {
        return true;
    }
    return tdpy_int64(given, TD_ERR_DTYPE, "an integer or None as a dimension", length) &&
           (*length >= 0 || tdpy_raise_format(TD_ERR_INVALID,
                                              "a dimension must be at least 0, "
                                              "or None, got %lld",
                                              (long long)*length));
}

/* A converter for "O&". */
static int read_shape(PyObject *given, void *target)
{
    held_shape *held = target;
    held->shape = (td_shape){.rank = given == Py_None ? TD_UNKNOWN_RANK : 0, .dims = held->dims};
    if (given == Py_None) {
        return true;
    }
    PyObject *iterator = PyObject_GetIter(given);
    if (!iterator) {
        tdpy_raise_expected(TD_ERR_DTYPE, "None or a sequence as a shape", given);
        return false;
    }
    for (bool more = true; more;) {
        PyObject *item = PyIter_Next(iterator);
        more = item && add_dimension(held, item);
        Py_XDECREF(item);
    }
    Py_DECREF(iterator);
    return !PyErr_Occurred();
}

static PyObject *from_shape(const td_shape *shape)
{
    if (shape->rank == TD_UNKNOWN_RANK) {
        return Py_NewRef(Py_None);
    }
    PyObject *list = PyList_New(shape->rank);
    for (int i = 0; list && i < shape->rank; i++) {
        int64_t length = shape->dims[i];
        PyObject *item = length == TD_RAGGED ? Py_NewRef(Py_None) : PyLong_FromLongLong(length);
        if (!item || PyList_SetItem(list, i, item) < 0) {
            Py_CLEAR(list);
        }
    }
    return list;
}

static PyObject *combine(PyObject *arguments, __typeof__(td_shape_merge) *rule)
{
    held_shape a, b;
    if (!PyArg_ParseTuple(arguments, "O&O&", read_shape, &a, read_shape, &b)) {
        return NULL;
    }
    td_arena arena = {0};
    td_shape both;
    td_error err;
    PyObject *result = rule(&a.shape, &b.shape, &arena, &both, &err) == TD_OK ? from_shape(&both)
                                                                              : tdpy_raise(&err);
    td_arena_free(&arena);
    return result;
}

static PyObject *merge_shapes(PyObject *module, PyObject *arguments)
{
    (void)module;
    return combine(arguments, td_shape_merge);
}

static PyObject *concatenate_shapes(PyObject *module, PyObject *arguments)
{
    (void)module;
    return combine(arguments, td_shape_concatenate);
}

static PyObject *are_compatible(PyObject *module, PyObject *arguments)
{
    (void)module;
    held_shape a, b;
    return PyArg_ParseTuple(arguments, "O&O&", read_shape, &a, read_shape, &b)
               ? PyBool_FromLong(td_shape_compatible(&a.shape, &b.shape))
               : NULL;
}

static PyObject *is_fully_defined(PyObject *module, PyObject *given)
{
    (void)module;
    held_shape held;
    return read_shape(given, &held) ? PyBool_FromLong(td_shape_is_fully_defined(&held.shape))
                                    : NULL;
}

static PyObject *count_elements(PyObject *module, PyObject *given)
{
    (void)module;
    held_shape held;
    if (!read_shape(given, &held)) {
        return NULL;
    }
    if (!td_shape_is_fully_defined(&held.shape)) {
        return Py_NewRef(Py_None);
    }
    int64_t count = td_shape_element_count(&held.shape);
    return count >= 0 ? PyLong_FromLongLong(count)
                      : tdpy_raise_format(TD_ERR_RANGE, "the size of the shape %s overflows int64",
                                          td_shape_format(&held.shape).text);
}

static PyObject *resolve_axis(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *given = NULL;
    int64_t axis = 0;
    int rank = 0, resolved = 0;
    td_error err;
    if (!PyArg_ParseTuple(arguments, "Oi", &given, &rank) ||
        !tdpy_int64(given, TD_ERR_DTYPE, "an integer axis", &axis)) {
        return NULL;
    }
    return td_axis_resolve(axis, TD_MAX(rank, 0), &resolved, &err) == TD_OK
               ? PyLong_FromLong(resolved)
               : tdpy_raise(&err);
}

/* Reads a packed spec as the daemon would, and packs it again as `info` would. */
static td_code normalize_spec(PyObject *packed, td_arena *arena, td_bytes *bytes,
                              msgpack_object *object, td_error *err)
{
    td_spec spec;
    TD_TRY(td_object_read(PyBytes_AsString(packed), (size_t)Py_SIZE(packed), arena, object, err));
    TD_TRY(td_unpack_spec(object, &TD_DEFAULT_LIMITS, arena, &spec, err));
    const td_spec *copy = td_spec_copy(&spec, arena);
    if (!copy) {
        return td_fail_memory(err);
    }
    td_packer out;
    td_packer_start(&out, bytes, SIZE_MAX);
    td_pack_spec(&out, copy);
    TD_TRY(td_packer_finish(&out, err));
    return td_object_read(bytes->data, bytes->size, arena, object, err);
}

static PyObject *check_spec(PyObject *module, PyObject *given)
{
    (void)module;
    td_bytes bytes = {0};
    td_packer out;
    td_packer_start(&out, &bytes, SIZE_MAX);
    PyObject *packed =
        tdpy_finish_bytes(&out, tdpy_pack_plain(&(tdpy_packer){.out = &out}, given, 0));
    if (!packed) {
        return NULL;
    }
    td_arena arena = {0};
    msgpack_object object;
    td_error err;
    PyObject *result = normalize_spec(packed, &arena, &bytes, &object, &err) == TD_OK
                           ? tdpy_from_object(&object)
                           : tdpy_raise(&err);
    td_arena_free(&arena);
    td_bytes_free(&bytes);
    Py_DECREF(packed);
    return result;
}

PyMethodDef tdpy_shape_functions[] = {
    {"merge_shapes", merge_shapes, METH_VARARGS, NULL},
    {"concatenate_shapes", concatenate_shapes, METH_VARARGS, NULL},
    {"are_compatible", are_compatible, METH_VARARGS, NULL},
    {"is_fully_defined", is_fully_defined, METH_O, NULL},
    {"count_elements", count_elements, METH_O, NULL},
    {"resolve_axis", resolve_axis, METH_VARARGS, NULL},
    {"check_spec", check_spec, METH_O, NULL},
    {0},
};
