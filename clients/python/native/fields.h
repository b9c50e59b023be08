/* A flat dict of numbers and small arrays, as the body of a record. */
#ifndef TDPY_FIELDS_H
#define TDPY_FIELDS_H

#include "arrays.h"

/* Larger rows gain little from it, and go as messages. */
#define TDPY_FIELDS_MOST 32
#define TDPY_FIELDS_RANK 4
#define TDPY_FIELDS_BYTES (8 * TD_KIB)

/* It has no padding, and unused dims are 0, so two compare as bytes. */
typedef struct tdpy_field {
    PyObject *name;
    int32_t dtype, rank;
    int64_t dims[TDPY_FIELDS_RANK];
} tdpy_field;

typedef struct tdpy_fields {
    size_t count, size;
    tdpy_field items[TDPY_FIELDS_MOST]; /* the names are borrowed */
    char body[TDPY_FIELDS_BYTES];
} tdpy_fields;

/* False, with no exception, if `row` is anything else. It runs no Python code. */
bool tdpy_fields_read(PyObject *row, tdpy_fields *fields);

/* The key of the last such record, and what it was made from. */
typedef struct tdpy_fields_key {
    PyObject *packed, *name; /* NULL at first */
    bool create;
    size_t count;
    tdpy_field *items;
} tdpy_fields_key;

/* Borrowed bytes. `definition` is as in td_row_key, and the same until the key is cleared. */
PyObject *tdpy_fields_key_get(tdpy_fields_key *key, PyObject *name, const tdpy_fields *fields,
                              bool create, td_str definition);
void tdpy_fields_key_clear(tdpy_fields_key *key);

#endif
