/* lib/tensor's rules for shapes and specs, for tensord.shapes and tensord.Spec. */
#ifndef TDPY_SHAPES_H
#define TDPY_SHAPES_H

#include "module.h"

extern PyMethodDef tdpy_shape_functions[];

#endif
