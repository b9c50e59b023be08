/* The base of tensord.Client: a td_client. */
#ifndef TDPY_CONNECTION_H
#define TDPY_CONNECTION_H

#include "fields.h"

/* The keys of the last records of a dense row and of a dict, and what they were made from. */
typedef struct tdpy_row_key {
    tdpy_fields_key fields;
    PyObject *packed, *name; /* NULL at first */
    td_dtype dtype;
    int rank;
    bool create;
    int64_t dims[TD_RANK_CEILING];
} tdpy_row_key;

typedef struct tdpy_connection {
    PyObject base;
    td_client *client;
    char unflushed; /* set by each no-wait write, and cleared from Python */
    tdpy_row_key row_key;
} tdpy_connection;

/* The object as a connection that has been initialised. */
tdpy_connection *tdpy_as_connection(PyObject *object);

/* Whether a handle that has `held` so far may take `object` as its connection. */
bool tdpy_may_adopt(const tdpy_connection *held, PyObject *object);

/* A no-wait write of a record. It keeps the GIL unless it has to wait. `key` is bytes. */
bool tdpy_post_record(tdpy_connection *connection, td_record_type type, PyObject *key,
                      const void *body, size_t size, td_patience patience);

bool tdpy_add_connection_type(PyObject *module);

#endif
