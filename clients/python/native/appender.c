#include "appender.h"

#include "arrays.h"
#include "request.h"
#include "signature.h"

typedef struct appender {
    PyObject base;
    tdpy_connection *connection;
    PyObject *name;
    tdpy_row_key row_key;
} appender;

void tdpy_row_key_clear(tdpy_row_key *key)
{
    Py_CLEAR(key->packed);
    Py_CLEAR(key->name);
}

static bool key_fits(const tdpy_row_key *key, PyObject *name, const tdpy_dense *row, bool create)
{
    return key->name == name && key->dtype == row->dtype && key->rank == row->buffer.ndim &&
           key->create == create &&
           memcmp(key->dims, row->dims, (size_t)key->rank * sizeof *key->dims) == 0;
}

static bool make_key(tdpy_row_key *key, PyObject *name, const tdpy_dense *row, bool create)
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
                                        .create = create});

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
                          tdpy_dense *row, bool create)
{
    bool ok = (key_fits(key, name, row, create) || make_key(key, name, row, create)) &&
              tdpy_post_record(connection, TD_RECORD_ROW, key->packed, row->buffer.buf,
                               (size_t)row->buffer.len, TD_WAIT);
    PyBuffer_Release(&row->buffer);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *send_row(tdpy_connection *connection, PyObject *name, PyObject *row, bool wait,
                          bool create)
{
    tdpy_packer packer;
    if (!tdpy_request_start(&packer, connection, "append", create ? 2 : 3)) {
        return NULL;
    }
    packer.tuples = TDPY_TUPLES_ASK;
    packer.name = name;
    if (!tdpy_pack_plain(&packer, name, TDPY_PARAM_DEPTH) ||
        !tdpy_pack_value(&packer, row, TDPY_PARAM_DEPTH)) {
        return tdpy_request_cancel(&packer);
    }
    if (!create) {
        td_pack_map(packer.out, 1);
        td_pack_text(packer.out, "create");
        td_pack_bool(packer.out, false);
    }
    return wait ? tdpy_request_call(&packer, TD_GIVES_COUNT) : tdpy_request_post(&packer, TD_WAIT);
}

static int true_by_default(PyObject *flag)
{
    return !flag || flag == Py_None ? 1 : PyObject_IsTrue(flag);
}

/* `given` is the row, `wait` and `create`. */
static PyObject *append(tdpy_connection *connection, tdpy_row_key *key, PyObject *name,
                        PyObject *const *given)
{
    int wait = true_by_default(given[1]);
    int create = wait < 0 ? -1 : true_by_default(given[2]);
    if (create < 0) {
        return NULL;
    }
    tdpy_dense row;
    if (!wait && PyUnicode_CheckExact(name) && tdpy_view_dense(given[0], &row)) {
        return post_row(connection, key, name, &row, create);
    }
    return send_row(connection, name, given[0], wait, create);
}

PyObject *tdpy_connection_append(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                                 PyObject *keywords)
{
    static tdpy_signature signature = {"append", {"name", "row", "wait", "create"}, 2, 2, {0}};
    PyObject *given[TDPY_PARAMETERS_MAX];
    tdpy_connection *connection = tdpy_as_connection(self);
    if (!connection || !tdpy_bind(&signature, arguments, count, keywords, given)) {
        return NULL;
    }
    return append(connection, &connection->row_key, given[0], given + 1);
}

static PyObject *appender_append(appender *self, PyObject *const *arguments, Py_ssize_t count,
                                 PyObject *keywords)
{
    static tdpy_signature signature = {"append", {"row", "wait", "create"}, 1, 1, {0}};
    PyObject *given[TDPY_PARAMETERS_MAX];
    if (!self->connection) {
        return (PyObject *)tdpy_as_connection(NULL);
    }
    if (!tdpy_bind(&signature, arguments, count, keywords, given)) {
        return NULL;
    }
    return append(self->connection, &self->row_key, self->name, given);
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
    Py_XDECREF((PyObject *)self->connection);
    Py_XDECREF(self->name);
    tdpy_free(&self->base);
}

bool tdpy_add_appender_type(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"append", TDPY_METHOD(appender_append), METH_FASTCALL | METH_KEYWORDS,
         "append($self, /, row, *, wait=True, create=True)\n--\n\n" TDPY_APPEND_DOC},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_init, appender_init},
        {Py_tp_traverse, appender_traverse},
        {Py_tp_dealloc, appender_dealloc},
        {Py_tp_methods, methods},
        {0, NULL},
    };
    static PyType_Spec spec = {"tensord._native.Appender", sizeof(appender), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
                               slots};
    return tdpy_add_type(module, &spec) != NULL;
}
