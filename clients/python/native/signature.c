#include "signature.h"

static int find_by_text(tdpy_signature *signature, PyObject *keyword)
{
    for (int i = 0; i < TDPY_PARAMETERS_MAX && signature->names[i]; i++) {
        if (PyUnicode_CompareWithASCIIString(keyword, signature->names[i]) != 0) {
            continue;
        }
        if (!signature->interned[i]) {
            signature->interned[i] = PyUnicode_InternFromString(signature->names[i]);
        }
        return signature->interned[i] ? i : -1;
    }
    PyErr_Format(PyExc_TypeError, "%s() got an unexpected keyword argument %R", signature->function,
                 keyword);
    return -1;
}

static int find(tdpy_signature *signature, PyObject *keyword)
{
    for (int i = 0; i < TDPY_PARAMETERS_MAX; i++) {
        if (signature->interned[i] == keyword) {
            return i;
        }
    }
    return find_by_text(signature, keyword);
}

bool tdpy_bind(tdpy_signature *signature, PyObject *const *arguments, Py_ssize_t count,
               PyObject *keywords, PyObject *bound[TDPY_PARAMETERS_MAX])
{
    if (count > signature->positional) {
        PyErr_Format(PyExc_TypeError, "%s() takes at most %zd positional arguments, got %zd",
                     signature->function, signature->positional, count);
        return false;
    }
    for (Py_ssize_t i = 0; i < TDPY_PARAMETERS_MAX; i++) {
        bound[i] = i < count ? arguments[i] : NULL;
    }
    for (Py_ssize_t i = 0; keywords && i < Py_SIZE(keywords); i++) {
        int index = find(signature, PyTuple_GetItem(keywords, i));
        if (index < 0) {
            return false;
        }
        if (bound[index]) {
            PyErr_Format(PyExc_TypeError, "%s() got multiple values for argument '%s'",
                         signature->function, signature->names[index]);
            return false;
        }
        bound[index] = arguments[count + i];
    }
    for (Py_ssize_t i = count; i < signature->required; i++) {
        if (!bound[i]) {
            PyErr_Format(PyExc_TypeError, "%s() is missing the argument '%s'", signature->function,
                         signature->names[i]);
            return false;
        }
    }
    return true;
}
