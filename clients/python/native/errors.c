/* Exceptions, and the checks of single arguments that raise them. */
#include "module.h"

static PyObject *raise_message(td_code code, PyObject *message)
{
    PyObject *number = message ? PyLong_FromLong(code) : NULL;
    if (number) {
        PyObject *known = PyDict_GetItem(tdpy.errors_by_code, number);
        PyErr_SetObject(known ? known : tdpy.error, message);
    }
    Py_XDECREF(number);
    Py_XDECREF(message);
    return NULL;
}

PyObject *tdpy_raise(const td_error *err)
{
    /* A signal handler that ended a wait has raised its own. */
    if (PyErr_Occurred()) {
        return NULL;
    }
    return tdpy_raise_format(err->code, "%s", err->message);
}

PyObject *tdpy_raise_format(td_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PyErr_Clear();
    PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    return raise_message(code, message);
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
