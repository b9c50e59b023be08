/* MessagePack to Python. */
#ifndef TDPY_RESULTS_H
#define TDPY_RESULTS_H

#include "module.h"

#include "client/raw.h"

/* Where a result has values. Only the method tells, since attrs may look like anything. */
typedef enum tdpy_result {
    TDPY_NO_VALUES,
    TDPY_ONE_VALUE,
    TDPY_MAP_OF_VALUES, /* each member that is a map */
    TDPY_COUNT,         /* an integer alone */
} tdpy_result;

PyObject *tdpy_from_object(const msgpack_object *object);
PyObject *tdpy_from_reply(td_reply *reply, tdpy_result form);

#endif
