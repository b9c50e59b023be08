#include "fields.h"

#include "pack.h"

static inline bool add(tdpy_fields *fields, td_dtype dtype, const void *data, size_t size)
{
    if (size > TDPY_FIELDS_BYTES - fields->size) {
        return false;
    }
    memcpy(fields->body + fields->size, data, size);
    fields->size += size;
    fields->items[fields->count++].dtype = dtype;
    return true;
}

static bool add_array(tdpy_fields *fields, PyObject *value)
{
    tdpy_dense dense;
    if (!tdpy_view_dense(value, &dense)) {
        return false;
    }
    tdpy_field *field = &fields->items[fields->count];
    field->rank = dense.buffer.ndim;
    for (int i = 0; i < TD_MIN(field->rank, TDPY_FIELDS_RANK); i++) {
        field->dims[i] = dense.dims[i];
    }
    bool ok = field->rank <= TDPY_FIELDS_RANK && dense.buffer.len > 0 &&
              add(fields, dense.dtype, dense.buffer.buf, (size_t)dense.buffer.len);
    PyBuffer_Release(&dense.buffer);
    return ok;
}

static bool add_value(tdpy_fields *fields, PyObject *value)
{
    if (PyFloat_CheckExact(value)) {
        double number = PyFloat_AsDouble(value);
        return add(fields, TD_FLOAT64, &number, sizeof number);
    }
    if (PyLong_CheckExact(value)) {
        int overflow = 0;
        int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
        return !overflow && add(fields, TD_INT64, &number, sizeof number);
    }
    return PyBool_Check(value) ? add(fields, TD_BOOL, &(bool){value == Py_True}, 1)
                               : add_array(fields, value);
}

bool tdpy_fields_read(PyObject *row, tdpy_fields *fields)
{
    if (!PyDict_CheckExact(row)) {
        return false;
    }
    fields->count = fields->size = 0;
    PyObject *name = NULL, *value = NULL;
    for (Py_ssize_t position = 0; PyDict_Next(row, &position, &name, &value);) {
        if (fields->count == TDPY_FIELDS_MOST || !PyUnicode_CheckExact(name)) {
            return false;
        }
        fields->items[fields->count] = (tdpy_field){.name = name};
        if (!add_value(fields, value)) {
            return false;
        }
    }
    return fields->count > 0;
}

void tdpy_fields_key_clear(tdpy_fields_key *key)
{
    tdpy_fields_key old = *key;
    *key = (tdpy_fields_key){0};
    for (size_t i = 0; i < old.count; i++) {
        Py_DECREF(old.items[i].name);
    }
    PyMem_Free(old.items);
    Py_XDECREF(old.packed);
    Py_XDECREF(old.name);
}

static PyObject *pack_key(PyObject *name, const tdpy_fields *fields, bool create, td_str definition)
{
    td_row_field items[TDPY_FIELDS_MOST];
    td_row_key key = {.create = create, .definition = definition};
    bool ok = tdpy_utf8(name, TD_ERR_INVALID, &key.name);
    for (size_t i = 0; ok && i < fields->count; i++) {
        const tdpy_field *field = &fields->items[i];
        items[i] = (td_row_field){
            .dtype = (td_dtype)field->dtype, .rank = field->rank, .dims = field->dims};
        ok = tdpy_utf8(field->name, TD_ERR_INVALID, &items[i].name);
    }
    td_bytes bytes = {0};
    td_packer out;
    td_packer_start(&out, &bytes, SIZE_MAX);
    if (ok) {
        td_pack_fields_key(&out, &key, items, fields->count);
    }
    return tdpy_finish_bytes(&out, ok);
}

PyObject *tdpy_fields_key_get(tdpy_fields_key *key, PyObject *name, const tdpy_fields *fields,
                              bool create, td_str definition)
{
    size_t size = fields->count * sizeof *fields->items;
    if (TD_LIKELY(key->name == name && key->create == create && key->count == fields->count &&
                  memcmp(key->items, fields->items, size) == 0)) {
        return key->packed;
    }
    tdpy_field *items = PyMem_Malloc(size);
    if (!items) {
        return PyErr_NoMemory();
    }
    PyObject *packed = pack_key(name, fields, create, definition);
    if (!packed) {
        PyMem_Free(items);
        return NULL;
    }
    for (size_t i = 0; i < fields->count; i++) {
        items[i] = fields->items[i];
        Py_INCREF(items[i].name);
    }
    tdpy_fields_key_clear(key);
    *key = (tdpy_fields_key){packed, Py_NewRef(name), create, fields->count, items};
    return packed;
}
