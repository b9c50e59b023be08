/* Exceptions, and the checks of single arguments that raise them. */
#include "module.h"

static PyObject *class_of(td_code code)
{
    PyObject *number = PyLong_FromLong(code);
    PyObject *known = number ? PyDict_GetItem(tdpy.errors_by_code, number) : NULL;
    Py_XDECREF(number);
    return known ? known : tdpy.error;
}

static PyObject *read_data(const td_error *err)
{
    PyObject *data = PyDict_New();
    td_error_datum datum;
    for (size_t offset = 0; data && td_error_next_datum(err, &offset, &datum);) {
        PyObject *key = PyUnicode_FromFormat("%s", datum.key);
        PyObject *value =
            datum.text ? PyUnicode_FromFormat("%s", datum.text) : PyLong_FromLongLong(datum.number);
        if (!key || !value || PyDict_SetItem(data, key, value) < 0) {
            Py_CLEAR(data);
        }
        Py_XDECREF(key);
        Py_XDECREF(value);
    }
    return data;
}

PyObject *tdpy_raise(const td_error *err)
{
    /* A signal handler that ended a wait has raised its own. */
    if (PyErr_Occurred()) {
        return NULL;
    }
    PyObject *kind = class_of(err->code), *data = read_data(err);
    PyObject *message = data ? PyUnicode_FromFormat("%s", err->message) : NULL;
    PyObject *error = message ? PyObject_CallFunctionObjArgs(kind, message, NULL) : NULL;
    if (error && PyObject_SetAttrString(error, "data", data) == 0) {
        PyErr_SetObject(kind, error);
    }
    Py_XDECREF(error);
    Py_XDECREF(message);
    Py_XDECREF(data);
    return NULL;
}

PyObject *tdpy_raise_format(td_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PyErr_Clear();
    PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    if (message) {
        PyErr_SetObject(class_of(code), message);
        Py_DECREF(message);
    }
    return NULL;
}

PyObject *tdpy_raise_expected(td_code code, const char *what, PyObject *got)
{
    PyErr_Clear();
    PyObject *name = PyType_GetName(Py_TYPE(got));
    if (name) {
        tdpy_raise_format(code, "expected %s, got an object of type %U", what, name);
        Py_DECREF(name);
    }
    return NULL;
}

bool tdpy_utf8(PyObject *text, td_code code, td_str *utf8)
{
    Py_ssize_t size = 0;
    const char *data = PyUnicode_AsUTF8AndSize(text, &size);
    *utf8 = (td_str){data, (size_t)size};
    if (!data && PyErr_ExceptionMatches(PyExc_UnicodeEncodeError)) {
        tdpy_raise_format(code, "the text %.100A has a lone surrogate, so it is not UTF-8", text);
    }
    return data != NULL;
}

bool tdpy_int64(PyObject *number, td_code code, const char *what, int64_t *value)
{
    int overflow = 0;
    *value = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (TD_LIKELY(*value != -1)) {
        return true;
    }
    if (overflow) {
        tdpy_raise_format(TD_ERR_INVALID, "expected %s, got one that does not fit int64", what);
    } else if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_TypeError)) {
        tdpy_raise_expected(code, what, number);
    }
    return !PyErr_Occurred();
}
