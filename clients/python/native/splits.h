/* lib/tensor's rules for splits and integers, for tensord.ragged and tensord.Ragged. */
#ifndef TDPY_SPLITS_H
#define TDPY_SPLITS_H

#include "module.h"

extern PyMethodDef tdpy_split_functions[];

#endif
