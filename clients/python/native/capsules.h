#ifndef TDPY_CAPSULES_H
#define TDPY_CAPSULES_H

#include "module.h"

extern PyMethodDef tdpy_capsule_functions[];

#endif
