/* `append`, of a client and of the base of tensord.Buffer, with no Python frame. */
#ifndef TDPY_APPENDER_H
#define TDPY_APPENDER_H

#include "connection.h"

#define TDPY_APPEND_DOC "Appends one row. Returns the new size, or None at once with wait=False."

PyObject *tdpy_connection_append(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                                 PyObject *keywords);
void tdpy_row_key_clear(tdpy_row_key *key);

bool tdpy_add_appender_type(PyObject *module);

#endif
