#include "appender.h"

#include <structmember.h>

#include "arrays.h"
#include "client/feed_state.h"
#include "request.h"
#include "signature.h"

/* What a write carries, for the daemon to make a missing buffer by. See _definition.py. */
typedef struct definition {
    PyObject *whole;         /* bytes, or NULL if the handle defines nothing */
    PyObject *brief;         /* bytes that suffice for a dense row of this: */
    PyObject *dtype, *shape; /* a str and a tuple, or None for any */
} definition;

typedef struct appender {
    PyObject base;
    tdpy_connection *connection;
    PyObject *name;
    tdpy_row_key row_key, defined_key; /* without the definition, and with it */
    definition definition;
    bool writers_wait; /* which Handle._write has to see to */
} appender;

void tdpy_row_key_clear(tdpy_row_key *key)
{
    Py_CLEAR(key->packed);
    Py_CLEAR(key->name);
    tdpy_fields_key_clear(&key->fields);
}

static bool key_fits(const tdpy_row_key *key, PyObject *name, const tdpy_dense *row, bool create)
{
    return key->name == name && key->dtype == row->dtype && key->rank == row->buffer.ndim &&
           key->create == create &&
           memcmp(key->dims, row->dims, (size_t)key->rank * sizeof *key->dims) == 0;
}

static bool has_shape(const tdpy_dense *row, PyObject *shape)
{
    bool same = Py_SIZE(shape) == row->buffer.ndim;
    for (int i = 0; same && i < row->buffer.ndim; i++) {
        PyObject *length = PyTuple_GetItem(shape, i);
        same = PyLong_Check(length) && PyLong_AsLongLong(length) == row->dims[i];
    }
    return same;
}

static td_str definition_for(const definition *defined, const tdpy_dense *row)
{
    if (!defined) {
        return (td_str){0};
    }
    bool tells_spec =
        (defined->dtype == Py_None ||
         PyUnicode_CompareWithASCIIString(defined->dtype, td_dtype_name(row->dtype)) == 0) &&
        (defined->shape == Py_None || has_shape(row, defined->shape));
    return tdpy_bytes_view(tells_spec ? defined->brief : defined->whole);
}

static bool make_key(tdpy_row_key *key, PyObject *name, const tdpy_dense *row, bool create,
                     const definition *defined)
{
    td_error err;
    if (td_row_record_check(row->buffer.ndim, &err) != TD_OK) {
        return tdpy_raise(&err);
    }
    td_str text;
    if (!tdpy_utf8(name, TD_ERR_INVALID, &text)) {
        return false;
    }
    td_bytes bytes = {0};
    td_packer out;
    td_packer_start(&out, &bytes, SIZE_MAX);
    td_pack_row_key(&out, &(td_row_key){.name = text,
                                        .dtype = row->dtype,
                                        .rank = row->buffer.ndim,
                                        .dims = row->dims,
                                        .create = create,
                                        .definition = definition_for(defined, row)});

    tdpy_row_key_clear(key);
    key->packed = tdpy_finish_bytes(&out, true);
    if (!key->packed) {
        return false;
    }
    key->name = Py_NewRef(name);
    key->dtype = row->dtype;
    key->rank = row->buffer.ndim;
    key->create = create;
    memcpy(key->dims, row->dims, (size_t)key->rank * sizeof *key->dims);
    return true;
}

/* Takes the view. */
static PyObject *post_row(tdpy_connection *connection, tdpy_row_key *key, PyObject *name,
                          tdpy_dense *row, bool create, const definition *defined)
{
    bool ok = (key_fits(key, name, row, create) || make_key(key, name, row, create, defined)) &&
              tdpy_post_record(connection, TD_RECORD_ROW, key->packed, row->buffer.buf,
                               (size_t)row->buffer.len, TD_WAIT);
    PyBuffer_Release(&row->buffer);
    return ok ? Py_NewRef(Py_None) : NULL;
}

/* False if the row has to go as a message. */
__attribute__((noinline)) static bool post_fields(tdpy_connection *connection, tdpy_row_key *key,
                                                  PyObject *name, PyObject *row, bool create,
                                                  const definition *defined, PyObject **result)
{
    tdpy_fields fields;
    if (!td_client_takes_fields(connection->client) || !tdpy_fields_read(row, &fields)) {
        return false;
    }
    td_str whole = defined ? tdpy_bytes_view(defined->whole) : (td_str){0};
    PyObject *packed = tdpy_fields_key_get(&key->fields, name, &fields, create, whole);
    bool ok = packed && tdpy_post_record(connection, TD_RECORD_FIELDS, packed, fields.body,
                                         fields.size, TD_WAIT);
    *result = ok ? Py_NewRef(Py_None) : NULL;
    return true;
}

static PyObject *send_row(tdpy_connection *connection, PyObject *name, PyObject *row, bool wait,
                          bool create, const definition *defined)
{
    tdpy_packer packer;
    if (!tdpy_request_start(&packer, connection, "append", create && !defined ? 2 : 3)) {
        return NULL;
    }
    packer.tuples = TDPY_TUPLES_ASK;
    packer.name = name;
    if (!tdpy_pack_plain(&packer, name, TDPY_PARAM_DEPTH) ||
        !tdpy_pack_value(&packer, row, TDPY_PARAM_DEPTH)) {
        return tdpy_request_cancel(&packer);
    }
    if (defined) {
        /* Packing the row may have run code that took the definition away. */
        td_str packed = tdpy_bytes_view(defined->whole);
        td_pack_map(packer.out, packed.size > 0);
        if (packed.size > 0) {
            td_pack_bin(td_pack_key(packer.out, "create"), packed.data, packed.size);
        }
    } else if (!create) {
        td_pack_map(packer.out, 1);
        td_pack_bool(td_pack_key(packer.out, "create"), false);
    }
    return wait ? tdpy_request_call(&packer, TD_GIVES_COUNT) : tdpy_request_post(&packer, TD_WAIT);
}

static int true_by_default(PyObject *flag)
{
    return !flag || flag == Py_None ? 1 : PyObject_IsTrue(flag);
}

/* `given` is the row, `wait` and `create`. */
static inline bool read_flags(PyObject *const *given, bool *wait, bool *create)
{
    int waits = true_by_default(given[1]);
    int creates = waits < 0 ? -1 : true_by_default(given[2]);
    *wait = waits;
    *create = creates;
    return creates >= 0;
}

/* `defined` is NULL unless the write is to carry a definition. */
static PyObject *append(tdpy_connection *connection, tdpy_row_key *key, PyObject *name,
                        PyObject *row, bool wait, bool create, const definition *defined)
{
    tdpy_dense dense;
    PyObject *result = NULL;
    if (!wait && PyUnicode_Check(name)) {
        if (tdpy_view_dense(row, &dense)) {
            return post_row(connection, key, name, &dense, create, defined);
        }
        if (post_fields(connection, key, name, row, create, defined, &result)) {
            return result;
        }
    }
    return send_row(connection, name, row, wait, create, defined);
}

static bool call_method(appender *self, const char *name)
{
    return tdpy_discard(PyObject_CallMethod(&self->base, name, NULL));
}

static bool clear_not_found(void)
{
    PyObject *code = PyLong_FromLong(TD_ERR_NOT_FOUND); /* a small number, so it cannot fail */
    bool matches = PyErr_ExceptionMatches(PyDict_GetItem(tdpy.errors_by_code, code));
    Py_DECREF(code);
    if (matches) {
        PyErr_Clear();
    }
    return matches;
}

/* The same steps as Handle._write. */
static PyObject *append_defined(appender *self, PyObject *row, bool wait)
{
    td_client *client = self->connection->client;
    if (wait) {
        PyObject *size = send_row(self->connection, self->name, row, true, false, NULL);
        if (size || !clear_not_found() || !call_method(self, "_restore")) {
            return size;
        }
    } else if (TD_UNLIKELY(!td_client_takes_definitions(client)) &&
               !call_method(self, "_restore_if_gone")) {
        return NULL;
    }
    bool carried = self->definition.whole && td_client_takes_definitions(client);
    return append(self->connection, carried ? &self->defined_key : &self->row_key, self->name, row,
                  wait, true, carried ? &self->definition : NULL);
}

static bool has_options(const tdpy_signature *signature, PyObject *const *given)
{
    bool found = false;
    for (Py_ssize_t i = signature->positional + 2; i < TDPY_PARAMETERS_MAX; i++) {
        found |= given[i] && given[i] != Py_None && given[i] != Py_False;
    }
    return found;
}

/* A call with keywords past `wait` and `create` goes to the method `_append`, in Python. */
static PyObject *append_with_options(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                                     PyObject *keywords)
{
    PyObject *method = PyObject_GetAttrString(self, "_append");
    PyObject *positional = method ? PyTuple_New(count) : NULL;
    PyObject *named = positional ? PyDict_New() : NULL;
    bool ok = named != NULL;
    for (Py_ssize_t i = 0; ok && i < count + (keywords ? Py_SIZE(keywords) : 0); i++) {
        ok = (i < count
                  ? PyTuple_SetItem(positional, i, Py_NewRef(arguments[i]))
                  : PyDict_SetItem(named, PyTuple_GetItem(keywords, i - count), arguments[i])) == 0;
    }
    PyObject *result = ok ? PyObject_Call(method, positional, named) : NULL;
    Py_XDECREF(named);
    Py_XDECREF(positional);
    Py_XDECREF(method);
    return result;
}

PyObject *tdpy_connection_append(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                                 PyObject *keywords)
{
    static tdpy_signature signature = {
        "append", {"name", "row", "wait", "create", "priority", "position", "timeout"}, 2, 2, {0}};
    PyObject *given[TDPY_PARAMETERS_MAX];
    tdpy_connection *connection = tdpy_as_connection(self);
    bool wait = true, create = true;
    if (!connection || !tdpy_bind(&signature, arguments, count, keywords, given) ||
        !read_flags(given + 1, &wait, &create)) {
        return NULL;
    }
    if (TD_UNLIKELY(keywords && has_options(&signature, given))) {
        return append_with_options(self, arguments, count, keywords);
    }
    return append(connection, &connection->row_key, given[0], given[1], wait, create, NULL);
}

static PyObject *appender_append(appender *self, PyObject *const *arguments, Py_ssize_t count,
                                 PyObject *keywords)
{
    static tdpy_signature signature = {
        "append", {"row", "wait", "create", "priority", "position", "timeout"}, 1, 1, {0}};
    PyObject *given[TDPY_PARAMETERS_MAX];
    if (!self->connection) {
        return (PyObject *)tdpy_as_connection(NULL);
    }
    bool wait = true, create = true;
    if (!tdpy_bind(&signature, arguments, count, keywords, given) ||
        !read_flags(given, &wait, &create)) {
        return NULL;
    }
    if (TD_UNLIKELY(self->writers_wait || (keywords && has_options(&signature, given)))) {
        return append_with_options(&self->base, arguments, count, keywords);
    }
    if (self->definition.whole && create) {
        return append_defined(self, given[0], wait);
    }
    return append(self->connection, &self->row_key, self->name, given[0], wait, create, NULL);
}

static void forget_definition(appender *self)
{
    tdpy_row_key_clear(&self->defined_key);
    Py_CLEAR(self->definition.whole);
    Py_CLEAR(self->definition.brief);
    Py_CLEAR(self->definition.dtype);
    Py_CLEAR(self->definition.shape);
}

/* Takes the members of a `definition`, or nothing for none. */
static PyObject *appender_carry(appender *self, PyObject *arguments)
{
    definition given = {.dtype = Py_None, .shape = Py_None};
    if (Py_SIZE(arguments) > 0 && !PyArg_ParseTuple(arguments, "SSOO", &given.whole, &given.brief,
                                                    &given.dtype, &given.shape)) {
        return NULL;
    }
    if ((given.dtype != Py_None && !PyUnicode_Check(given.dtype)) ||
        (given.shape != Py_None && !PyTuple_Check(given.shape))) {
        return tdpy_raise_format(TD_ERR_INVALID, "expected a dtype's name and a tuple");
    }
    forget_definition(self);
    self->definition = (definition){Py_XNewRef(given.whole), Py_XNewRef(given.brief),
                                    Py_NewRef(given.dtype), Py_NewRef(given.shape)};
    return Py_NewRef(Py_None);
}

static int appender_init(appender *self, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    PyObject *connection = NULL, *name = NULL;
    if (!PyArg_ParseTuple(arguments, "OO:Buffer", &connection, &name) ||
        !tdpy_may_adopt(self->connection, connection)) {
        return -1;
    }
    self->connection = (tdpy_connection *)Py_NewRef(connection);
    self->name = Py_NewRef(name);
    return 0;
}

static int appender_traverse(appender *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(&self->base));
    Py_VISIT(self->connection);
    Py_VISIT(self->name);
    return 0;
}

static void appender_dealloc(appender *self)
{
    PyObject_GC_UnTrack(self);
    tdpy_row_key_clear(&self->row_key);
    forget_definition(self);
    Py_XDECREF((PyObject *)self->connection);
    Py_XDECREF(self->name);
    tdpy_free(&self->base);
}

bool tdpy_add_appender_type(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"append", TDPY_METHOD(appender_append), METH_FASTCALL | METH_KEYWORDS,
         "append($self, /, row, *, wait=True, create=True, priority=None, "
         "position=False, timeout=None)\n--\n\n" TDPY_APPEND_DOC},
        {"_carry", TDPY_METHOD(appender_carry), METH_VARARGS, NULL},
        {0},
    };
    static PyMemberDef members[] = {
        {"_writers_wait", T_BOOL, offsetof(appender, writers_wait), 0, NULL},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_init, appender_init},       {Py_tp_traverse, appender_traverse},
        {Py_tp_dealloc, appender_dealloc}, {Py_tp_methods, methods},
        {Py_tp_members, members},          {0, NULL},
    };
    static PyType_Spec spec = {"tensord._native.Appender", sizeof(appender), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
                               slots};
    return tdpy_add_type(module, &spec);
}
