/* The module's functions that the Python side of handles and runs needs. */
#ifndef TDPY_HANDLES_H
#define TDPY_HANDLES_H

#include "module.h"

extern PyMethodDef tdpy_handle_functions[];

#endif
