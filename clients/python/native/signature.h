/* Arguments of METH_FASTCALL | METH_KEYWORDS methods, for which the limited API has no parser. */
#ifndef TDPY_SIGNATURE_H
#define TDPY_SIGNATURE_H

#include "module.h"

#define TDPY_PARAMETERS_MAX 8

typedef struct tdpy_signature {
    const char *function;
    const char *names[TDPY_PARAMETERS_MAX];
    Py_ssize_t required, positional; /* the first so many must, and may, be given by position */
    PyObject *interned[TDPY_PARAMETERS_MAX]; /* filled on first use */
} tdpy_signature;

/* Fills `bound`, in the order of the names, with borrowed references or NULL. */
bool tdpy_bind(tdpy_signature *signature, PyObject *const *arguments, Py_ssize_t count,
               PyObject *keywords, PyObject *bound[TDPY_PARAMETERS_MAX]);

#endif
