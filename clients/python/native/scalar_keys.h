/* Remembers the packed keys of records of scalars, since a run logs the same few sets of keys. */
#ifndef TDPY_SCALAR_KEYS_H
#define TDPY_SCALAR_KEYS_H

#include "metrics.h"

#define TDPY_KEY_SLOTS 128

/* All zeros is empty. Each set of keys has one slot, by its hash. */
typedef struct tdpy_scalar_keys {
    struct tdpy_key_set *slots[TDPY_KEY_SLOTS];
    struct tdpy_key_set *last;
} tdpy_scalar_keys;

/* The record's key as bytes, borrowed until the next call. `run` is a str, and `options` the bytes
 * of a packed map. This runs no Python code. */
PyObject *tdpy_scalar_keys_get(tdpy_scalar_keys *cache, const tdpy_metrics *metrics, PyObject *run,
                               PyObject *options);
void tdpy_scalar_keys_clear(tdpy_scalar_keys *cache);

#endif
