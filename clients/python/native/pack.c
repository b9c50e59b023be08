#include "pack.h"

#include "arrays.h"

#define MOST_CONVERSIONS (4 * TD_NESTING_MAX) /* each container may take a few */

typedef enum form {
    PLAIN,
    VALUE,
    ELEMENT, /* a value inside a list, where a tuple is one more dimension */
} form;

static bool pack(tdpy_packer *packer, PyObject *object, form as, int depth);

static td_code refusal(form as)
{
    return as == PLAIN ? TD_ERR_INVALID : TD_ERR_DTYPE;
}

static bool fail_too_deep(void)
{
    return tdpy_raise_format(TD_ERR_LIMIT,
                             "the value is nested more than %d containers deep; "
                             "does it contain itself?",
                             TD_NESTING_MAX - TDPY_PARAM_DEPTH);
}

/* Whether containers may reach this deep, and there is still any point. */
static bool may_nest(tdpy_packer *packer, int depth)
{
    if (depth > TD_NESTING_MAX) {
        return fail_too_deep();
    }
    if (packer->out->too_large || packer->out->out_of_memory) {
        return tdpy_raise_format(TD_ERR_LIMIT, "the value is too large for a message");
    }
    return PyErr_CheckSignals() == 0;
}

static bool fail_changed(void)
{
    return tdpy_raise_format(TD_ERR_INVALID, "a list or dict changed while it was being sent");
}

/* Keeps `owner` alive if the draft may have borrowed its memory. */
static bool lend(tdpy_packer *packer, PyObject *owner, size_t size)
{
    if (size < TD_LEND_LEAST) {
        return true;
    }
    if (!packer->lent) {
        packer->lent = PyList_New(0);
    }
    return packer->lent && PyList_Append(packer->lent, owner) == 0;
}

static bool pack_integer(tdpy_packer *packer, PyObject *number, form as)
{
    int overflow = 0;
    long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (!overflow) {
        td_pack_int(packer->out, value);
        return true;
    }
    td_pack_uint(packer->out, PyLong_AsUnsignedLongLong(number));
    return !PyErr_Occurred() ||
           tdpy_raise_format(refusal(as), "an integer does not fit in 64 bits; use float()");
}

static bool pack_text(tdpy_packer *packer, PyObject *text, form as)
{
    td_str utf8;
    if (!tdpy_utf8(text, refusal(as), &utf8)) {
        return false;
    }
    td_pack_str(packer->out, utf8);
    return true;
}

static bool pack_items(tdpy_packer *packer, PyObject *sequence, form as, int depth)
{
    if (!may_nest(packer, depth + 1)) {
        return false;
    }
    PyObject *(*item_at)(PyObject *, Py_ssize_t) =
        PyList_Check(sequence) ? PyList_GetItem : PyTuple_GetItem;
    Py_ssize_t count = Py_SIZE(sequence);
    td_pack_array(packer->out, (size_t)count);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = Py_NewRef(item_at(sequence, i));
        bool ok = pack(packer, item, as, depth + 1);
        Py_DECREF(item);
        if (!ok || Py_SIZE(sequence) != count) {
            return ok && fail_changed();
        }
    }
    return true;
}

static bool pack_entry(tdpy_packer *packer, PyObject *key, PyObject *item, form as, int depth)
{
    if (as != PLAIN && !PyUnicode_Check(key)) {
        return tdpy_raise_expected(TD_ERR_DTYPE, "a str to name a record's member", key);
    }
    Py_INCREF(key);
    Py_INCREF(item);
    bool ok = pack(packer, key, PLAIN, depth) && pack(packer, item, as, depth);
    Py_DECREF(key);
    Py_DECREF(item);
    return ok;
}

static bool pack_entries(tdpy_packer *packer, PyObject *dict, form as, int depth)
{
    if (!may_nest(packer, depth + 1)) {
        return false;
    }
    Py_ssize_t count = PyDict_Size(dict), position = 0, packed = 0;
    PyObject *key = NULL, *item = NULL;
    td_pack_map(packer->out, (size_t)count);
    for (; packed < count && PyDict_Next(dict, &position, &key, &item); packed++) {
        if (!pack_entry(packer, key, item, as, depth + 1)) {
            return false;
        }
    }
    return (packed == count && PyDict_Size(dict) == count) || fail_changed();
}

static void pack_wrapper(tdpy_packer *packer, const char *kind)
{
    td_pack_map(packer->out, 1);
    td_pack_text(packer->out, kind);
}

static bool pack_tuple(tdpy_packer *packer, PyObject *tuple, int depth)
{
    if (packer->tuples == TDPY_TUPLES_ASK) {
        PyObject *spec =
            PyObject_CallMethod(packer->connection, "_settled_spec", "(O)", packer->name);
        if (!spec) {
            return false;
        }
        packer->tuples = spec == Py_None ? TDPY_TUPLES_WRAPPED : TDPY_TUPLES_BARE;
        Py_DECREF(spec);
    }
    if (packer->tuples == TDPY_TUPLES_WRAPPED) {
        pack_wrapper(packer, "tuple");
        depth++;
    }
    return pack_items(packer, tuple, VALUE, depth);
}

/* Takes the view. */
static bool pack_dense(tdpy_packer *packer, tdpy_dense *dense, bool data_alone)
{
    const Py_buffer *buffer = &dense->buffer;
    bool ok = lend(packer, buffer->obj, (size_t)buffer->len);
    if (ok && data_alone) {
        td_draft_pack_data(packer->draft, buffer->buf, (size_t)buffer->len);
    } else if (ok) {
        td_value value = td_value_dense(dense->dtype, buffer->ndim, dense->dims, buffer->buf);
        td_pack_value(packer->out, &value, false);
    }
    PyBuffer_Release(&dense->buffer);
    return ok;
}

static bool pack_typed_part(tdpy_packer *packer, PyObject *typed, const char *name, int depth)
{
    PyObject *part = PyObject_GetAttrString(typed, name);
    if (!part) {
        return false;
    }
    td_pack_text(packer->out, name);
    tdpy_dense dense;
    bool ok = tdpy_view_dense(part, &dense) ? pack_dense(packer, &dense, true)
                                            : pack(packer, part, ELEMENT, depth);
    Py_DECREF(part);
    return ok;
}

static bool pack_typed(tdpy_packer *packer, PyObject *typed, int depth)
{
    static const char *const parts[] = {"dtype", "shape", "data", "splits"};
    PyObject *splits = PyObject_GetAttrString(typed, "splits");
    bool ok = splits != NULL;
    size_t count = TD_COUNT(parts) - (splits == Py_None);
    Py_XDECREF(splits);
    td_pack_map(packer->out, count);
    for (size_t i = 0; ok && i < count; i++) {
        ok = pack_typed_part(packer, typed, parts[i], depth + 1);
    }
    return ok;
}

static bool pack_bytes(tdpy_packer *packer, PyObject *bytes)
{
    if (PyByteArray_Check(bytes)) {
        td_pack_bin(packer->out, PyByteArray_AsString(bytes), (size_t)PyByteArray_Size(bytes));
    } else {
        td_pack_bin(packer->out, PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes));
    }
    return true;
}

/* Hands it to _values.py, which may take more than one step. */
static bool pack_foreign(tdpy_packer *packer, PyObject *object, form as, int depth)
{
    PyObject *converter = as == PLAIN ? tdpy.to_plain : tdpy.to_value;
    /* Python's own limit on recursion is too high for our frames, from 3.13 on. */
    if (packer->conversions == MOST_CONVERSIONS) {
        return fail_too_deep();
    }
    packer->conversions++;
    PyObject *converted = PyObject_CallFunctionObjArgs(converter, object, NULL);
    bool ok = converted && pack(packer, converted, as, depth);
    Py_XDECREF(converted);
    packer->conversions--;
    return ok;
}

static bool pack_container(tdpy_packer *packer, PyObject *object, form as, int depth)
{
    tdpy_dense dense;
    if (PyDict_CheckExact(object)) {
        if (as == PLAIN) {
            return pack_entries(packer, object, PLAIN, depth);
        }
        pack_wrapper(packer, "record");
        return pack_entries(packer, object, VALUE, depth + 1);
    }
    if (as == VALUE && PyTuple_Check(object)) {
        return pack_tuple(packer, object, depth);
    }
    if (PyList_Check(object) || PyTuple_Check(object)) {
        return pack_items(packer, object, as == PLAIN ? PLAIN : ELEMENT, depth);
    }
    if (as != PLAIN && tdpy_view_dense(object, &dense)) {
        return pack_dense(packer, &dense, false) && may_nest(packer, depth + 2);
    }
    if (as != PLAIN && (PyObject *)Py_TYPE(object) == tdpy.typed) {
        return pack_typed(packer, object, depth);
    }
    return pack_foreign(packer, object, as, depth);
}

static bool pack(tdpy_packer *packer, PyObject *object, form as, int depth)
{
    if (object == Py_None) {
        td_pack_nil(packer->out);
    } else if (PyBool_Check(object)) {
        td_pack_bool(packer->out, object == Py_True);
    } else if (PyLong_Check(object)) {
        return pack_integer(packer, object, as);
    } else if (PyUnicode_Check(object)) {
        return pack_text(packer, object, as);
    } else if (PyFloat_Check(object)) {
        td_pack_double(packer->out, PyFloat_AsDouble(object));
    } else if (PyBytes_Check(object) || PyByteArray_CheckExact(object)) {
        return pack_bytes(packer, object);
    } else {
        return pack_container(packer, object, as, depth);
    }
    return true;
}

bool tdpy_pack_plain(tdpy_packer *packer, PyObject *object, int depth)
{
    return pack(packer, object, PLAIN, depth);
}

bool tdpy_pack_value(tdpy_packer *packer, PyObject *object, int depth)
{
    return pack(packer, object, VALUE, depth);
}

static bool pack_option(tdpy_packer *packer, PyObject *key, PyObject *item)
{
    td_str name = {0};
    if (packer->draft && PyUnicode_Check(key) && !tdpy_utf8(key, TD_ERR_INVALID, &name)) {
        return false;
    }
    td_parameter_type type = td_option_packing(name);
    packer->tuples = type == TD_AS_VALUE ? TDPY_TUPLES_WRAPPED : TDPY_TUPLES_BARE;
    return pack_entry(packer, key, item, type == TD_AS_OBJECT ? PLAIN : VALUE,
                      TDPY_PARAM_DEPTH + 1);
}

bool tdpy_pack_options(tdpy_packer *packer, PyObject *options, size_t extra)
{
    Py_ssize_t position = 0;
    PyObject *key = NULL, *item = NULL;
    size_t count = extra;
    while (PyDict_Next(options, &position, NULL, &item)) {
        count += item != Py_None;
    }
    td_pack_map(packer->out, count);
    for (position = 0; PyDict_Next(options, &position, &key, &item);) {
        if (item != Py_None && !pack_option(packer, key, item)) {
            return false;
        }
    }
    return true;
}

PyObject *tdpy_finish_bytes(td_packer *out, bool ok)
{
    td_error err;
    PyObject *bytes = NULL;
    if (ok) {
        bytes = td_packer_finish(out, &err) == TD_OK
                    ? PyBytes_FromStringAndSize(out->out->data, (Py_ssize_t)out->out->size)
                    : tdpy_raise(&err);
    }
    td_bytes_free(out->out);
    return bytes;
}

PyObject *tdpy_options_as_bytes(PyObject *options)
{
    td_bytes bytes = {0};
    td_packer out;
    td_packer_start(&out, &bytes, SIZE_MAX);
    return tdpy_finish_bytes(&out, tdpy_pack_options(&(tdpy_packer){.out = &out}, options, 0));
}
