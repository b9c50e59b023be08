/* The extension tensord._native: what its parts share.
 *
 * As in Python's own API, a function that fails has set an exception, and returns NULL or false. */
#ifndef TDPY_MODULE_H
#define TDPY_MODULE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "tensor/value.h"

/* Set once, on import, and never released. */
typedef struct tdpy_imports {
    PyObject *ndarray, *numpy_scalar, *empty, *array;  /* from NumPy */
    PyObject *dtypes[TD_BYTES + 1];                    /* how each dtype's elements are held */
    PyObject *error, *errors_by_code;                  /* from _errors.py */
    PyObject *typed, *to_value, *to_metric, *to_plain; /* from _values.py */
    PyObject *to_text;                                 /* from _settings.py */
    PyObject *media, *defined;                         /* from _values.py too */
    PyObject *from_bfloat16_bits;                      /* from _dtypes.py */
} tdpy_imports;

extern tdpy_imports tdpy;

PyObject *tdpy_import(const char *module, const char *name);

/* Raises the class for the code. Both return NULL. */
PyObject *tdpy_raise(const td_error *err);
PyObject *tdpy_raise_format(td_code code, const char *format, ...);

/* Raises "expected WHAT, got an object of type T" in place of any pending exception. */
PyObject *tdpy_raise_expected(td_code code, const char *what, PyObject *got);

/* The UTF-8 of a str, which lasts as long as it does. A lone surrogate raises `code`. */
bool tdpy_utf8(PyObject *text, td_code code, td_str *utf8);

/* Anything with __index__ that fits. Otherwise it raises `code`, naming `what`. */
bool tdpy_int64(PyObject *number, td_code code, const char *what, int64_t *value);

/* Releases the result of a call that was made only for its effect. False if that raised. */
static inline bool tdpy_discard(PyObject *result)
{
    Py_XDECREF(result);
    return result != NULL;
}

/* Makes a type, adds it to the module, and returns it borrowed. */
PyTypeObject *tdpy_add_type(PyObject *module, PyType_Spec *spec);

/* The last step of a type's tp_dealloc. */
void tdpy_free(PyObject *self);

#define TDPY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

#endif
