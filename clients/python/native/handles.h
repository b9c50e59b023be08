/* The module's functions that the Python side of handles and runs needs. */
#ifndef TDPY_HANDLES_H
#define TDPY_HANDLES_H

#include "module.h"

bool tdpy_add_handle_functions(PyObject *module);

#endif
