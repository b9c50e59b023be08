/* MessagePack to Python. */
#ifndef TDPY_RESULTS_H
#define TDPY_RESULTS_H

#include "module.h"

#include "client/raw.h"
#include "protocol/methods.h"

PyObject *tdpy_from_object(const msgpack_object *object);
PyObject *tdpy_from_reply(td_reply *reply, td_result_form form);

#endif
