/* NumPy arrays, both ways, through the buffer protocol alone. */
#ifndef TDPY_ARRAYS_H
#define TDPY_ARRAYS_H

#include "module.h"

#include "client/raw.h"

/* A contiguous NumPy array or scalar of numbers. It must not move, and ends with
 * PyBuffer_Release(&dense.buffer). */
typedef struct tdpy_dense {
    Py_buffer buffer;
    td_dtype dtype;
    int64_t dims[TD_RANK_CEILING];
} tdpy_dense;

/* False, with no exception, if `object` is anything else. */
bool tdpy_view_dense(PyObject *object, tdpy_dense *dense);

/* A new row-major array of numbers. `data` is where to put them. */
PyObject *tdpy_new_array(td_dtype dtype, int rank, const int64_t *dims, void **data);

/* A copy of `count` numbers. */
PyObject *tdpy_new_vector(const int64_t *numbers, int64_t count);

/* An array, a scalar or a Ragged, or a tuple or dict of them. Large data stays in `reply`. */
PyObject *tdpy_from_value(const td_value *value, td_reply *reply);

bool tdpy_add_memory_type(PyObject *module);

#endif
