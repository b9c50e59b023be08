/* The base of tensord.Run: `log`, with no Python frame. */
#ifndef TDPY_LOGGER_H
#define TDPY_LOGGER_H

#include "module.h"

bool tdpy_add_logger_type(PyObject *module);

#endif
