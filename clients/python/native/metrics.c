#include "metrics.h"

#include "arrays.h"
#include "tensor/convert.h"

static bool gather_dict(tdpy_metrics *metrics, PyObject *dict, PyObject *prefix, int depth);

static void free_storage(tdpy_metrics *metrics)
{
    if (metrics->entries != metrics->few_entries) {
        PyMem_Free(metrics->entries);
        PyMem_Free(metrics->scalars);
    }
}

static bool grow(tdpy_metrics *metrics)
{
    size_t capacity = 2 * metrics->capacity;
    tdpy_metric *entries = PyMem_Malloc(capacity * sizeof *entries);
    struct tdpy_scalars *scalars = PyMem_Malloc(sizeof *scalars + capacity * sizeof(double));
    if (!entries || !scalars) {
        PyMem_Free(entries);
        PyMem_Free(scalars);
        return PyErr_NoMemory();
    }
    memcpy(entries, metrics->entries, metrics->count * sizeof *entries);
    memcpy(scalars->numbers, metrics->scalars->numbers, metrics->count * sizeof(double));
    free_storage(metrics);
    metrics->entries = entries;
    metrics->scalars = scalars;
    metrics->capacity = capacity;
    return true;
}

static inline bool add(tdpy_metrics *metrics, PyObject *key, PyObject *value, double number)
{
    if (TD_UNLIKELY(metrics->count == metrics->capacity) && !grow(metrics)) {
        return false;
    }
    metrics->scalars->numbers[metrics->count] = number;
    metrics->entries[metrics->count++] = (tdpy_metric){Py_NewRef(key), Py_XNewRef(value)};
    metrics->all_scalar &= !value;
    return true;
}

static bool add_integer(tdpy_metrics *metrics, PyObject *key, PyObject *integer)
{
    double number = PyLong_AsDouble(integer);
    if (number == -1 && PyErr_Occurred()) {
        return tdpy_raise_format(TD_ERR_DTYPE, "the metric %R is too large for float64", key);
    }
    return add(metrics, key, NULL, number);
}

/* Takes the view. */
static bool add_dense(tdpy_metrics *metrics, PyObject *key, PyObject *value, tdpy_dense *dense)
{
    double number = 0;
    bool is_scalar = dense->buffer.ndim == 0 && td_dtype_is_real(dense->dtype);
    if (is_scalar) {
        td_widen(dense->dtype, dense->buffer.buf, &number, 1);
    }
    PyBuffer_Release(&dense->buffer);
    return add(metrics, key, is_scalar ? NULL : value, number);
}

static bool add_defined(tdpy_metrics *metrics, PyObject *key, PyObject *defined)
{
    metrics->definitions = metrics->definitions ? metrics->definitions : PyDict_New();
    return metrics->definitions &&
           PyDict_SetItem(metrics->definitions, key, PyTuple_GetItem(defined, 1)) == 0 &&
           add(metrics, key, PyTuple_GetItem(defined, 0), 0);
}

static bool holds_media(PyObject *value)
{
    PyObject *first = PyList_Check(value) && Py_SIZE(value)    ? PyList_GetItem(value, 0)
                      : PyTuple_Check(value) && Py_SIZE(value) ? PyTuple_GetItem(value, 0)
                                                               : NULL;
    return first && PyObject_TypeCheck(first, (PyTypeObject *)tdpy.media);
}

static bool gather_one(tdpy_metrics *metrics, PyObject *key, PyObject *value, int depth,
                       bool converted)
{
    tdpy_dense dense;
    if (value == Py_None) {
        return true;
    }
    if (PyLong_Check(value)) {
        return add_integer(metrics, key, value);
    }
    if (PyDict_CheckExact(value)) {
        return PyErr_CheckSignals() == 0 && gather_dict(metrics, value, key, depth + 1);
    }
    if (PyFloat_Check(value)) {
        return add(metrics, key, NULL, PyFloat_AsDouble(value));
    }
    if (tdpy_view_dense(value, &dense)) {
        return add_dense(metrics, key, value, &dense);
    }
    if (Py_IS_TYPE(value, (PyTypeObject *)tdpy.defined)) {
        return add_defined(metrics, key, value);
    }
    bool is_list = PyList_Check(value) || PyTuple_Check(value);
    metrics->has_empty_list |= is_list && Py_SIZE(value) == 0;
    if (converted || PyUnicode_Check(value) || PyBytes_Check(value) ||
        PyByteArray_CheckExact(value) || (is_list && !holds_media(value))) {
        return add(metrics, key, value, 0);
    }
    PyObject *known = PyObject_CallFunctionObjArgs(tdpy.to_metric, value, NULL);
    bool ok = known && gather_one(metrics, key, known, depth, true);
    Py_XDECREF(known);
    return ok;
}

static PyObject *full_key(PyObject *prefix, PyObject *key)
{
    if (!PyUnicode_Check(key)) {
        PyObject *text = PyObject_CallFunctionObjArgs(tdpy.to_text, key, NULL);
        PyObject *full = text ? full_key(prefix, text) : NULL;
        Py_XDECREF(text);
        return full;
    }
    if (!prefix) {
        return PyUnicode_FromObject(key);
    }
    /* Once they are joined, the daemon could not tell. */
    if (PyUnicode_GetLength(prefix) == 0 || PyUnicode_GetLength(key) == 0) {
        return tdpy_raise_format(TD_ERR_INVALID, "a metric's key is empty, in '%U/%U'", prefix,
                                 key);
    }
    return PyUnicode_FromFormat("%U/%U", prefix, key);
}

PyObject *tdpy_catch(void)
{
    if (!PyErr_ExceptionMatches(PyExc_Exception)) {
        return NULL;
    }
    PyObject *type = NULL, *error = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return error;
}

/* A dict that contains itself is left out whole, or each of its copies would be tried. */
static bool leave_out(tdpy_metrics *metrics, int depth)
{
    PyObject *error = metrics->partial && (depth == 0 || !metrics->too_deep) ? tdpy_catch() : NULL;
    if (!error) {
        return false;
    }
    metrics->too_deep = false;
    if (metrics->left_out) {
        Py_DECREF(error);
    } else {
        metrics->left_out = error;
    }
    return true;
}

static bool gather_entry(tdpy_metrics *metrics, PyObject *prefix, PyObject *key, PyObject *value,
                         int depth)
{
    Py_INCREF(key);
    Py_INCREF(value);
    PyObject *full = full_key(prefix, key);
    bool ok = full && gather_one(metrics, full, value, depth, false);
    Py_XDECREF(full);
    Py_DECREF(key);
    Py_DECREF(value);
    return ok;
}

static bool gather_dict(tdpy_metrics *metrics, PyObject *dict, PyObject *prefix, int depth)
{
    if (depth > TD_NESTING_MAX) {
        metrics->too_deep = true;
        return tdpy_raise_format(TD_ERR_LIMIT,
                                 "the metrics are nested more than %d deep; "
                                 "does the dict contain itself?",
                                 TD_NESTING_MAX);
    }
    Py_ssize_t position = 0;
    PyObject *key = NULL, *value = NULL;
    for (Py_ssize_t left = PyDict_Size(dict);
         left > 0 && PyDict_Next(dict, &position, &key, &value); left--) {
        bool usual = !prefix && PyUnicode_CheckExact(key) && PyFloat_CheckExact(value);
        if (!(usual ? add(metrics, key, NULL, PyFloat_AsDouble(value))
                    : gather_entry(metrics, prefix, key, value, depth) ||
                          leave_out(metrics, depth))) {
            return false;
        }
    }
    return true;
}

bool tdpy_metrics_gather(tdpy_metrics *metrics, PyObject *values, bool partial)
{
    metrics->definitions = metrics->left_out = NULL;
    metrics->partial = partial;
    metrics->too_deep = metrics->has_empty_list = false;
    metrics->count = 0;
    metrics->capacity = TDPY_METRICS_INLINE;
    metrics->all_scalar = true;
    metrics->entries = metrics->few_entries;
    metrics->scalars = &metrics->few.scalars;
    if (PyDict_CheckExact(values)) {
        return gather_dict(metrics, values, NULL, 0);
    }
    if (!PyObject_HasAttrString(values, "keys")) {
        return tdpy_raise_expected(TD_ERR_INVALID, "a dict of metrics, such as {\"loss\": 0.5}",
                                   values);
    }
    PyObject *dict = PyDict_New();
    bool ok = dict && PyDict_Update(dict, values) == 0 && gather_dict(metrics, dict, NULL, 0);
    Py_XDECREF(dict);
    return ok;
}

void tdpy_metrics_free(tdpy_metrics *metrics)
{
    for (size_t i = 0; i < metrics->count; i++) {
        Py_DECREF(metrics->entries[i].key);
        Py_XDECREF(metrics->entries[i].value);
    }
    Py_XDECREF(metrics->definitions);
    Py_XDECREF(metrics->left_out);
    free_storage(metrics);
}

bool tdpy_metrics_pack(const tdpy_metrics *metrics, size_t first, size_t count, tdpy_packer *packer)
{
    td_pack_map(packer->out, count);
    for (size_t i = first; i < first + count; i++) {
        const tdpy_metric *entry = &metrics->entries[i];
        if (!tdpy_pack_plain(packer, entry->key, TDPY_PARAM_DEPTH + 1)) {
            return false;
        }
        if (!entry->value) {
            td_pack_double(packer->out, metrics->scalars->numbers[i]);
        } else if (!tdpy_pack_value(packer, entry->value, TDPY_PARAM_DEPTH + 1)) {
            return false;
        }
    }
    return true;
}
