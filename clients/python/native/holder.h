/* The functions behind _holding.py. */
#ifndef TDPY_HOLDER_H
#define TDPY_HOLDER_H

#include "module.h"

extern PyMethodDef tdpy_holder_functions[];

#endif
