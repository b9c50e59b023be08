#include "connection.h"

#include <structmember.h>

#include "appender.h"
#include "request.h"
#include "waiting.h"

static PyTypeObject *connection_type;

tdpy_connection *tdpy_as_connection(PyObject *object)
{
    if (!object || !PyObject_TypeCheck(object, connection_type) ||
        !((tdpy_connection *)object)->client) {
        tdpy_raise_format(TD_ERR_INVALID, "this needs a client from tensord.connect()");
        return NULL;
    }
    return (tdpy_connection *)object;
}

bool tdpy_may_adopt(const tdpy_connection *held, PyObject *object)
{
    if (held) {
        tdpy_raise_format(TD_ERR_INVALID, "a handle is initialised only once");
    }
    return !held && tdpy_as_connection(object);
}

bool tdpy_post_record(tdpy_connection *connection, td_record_type type, PyObject *key,
                      const void *body, size_t size, td_patience patience)
{
    td_str packed = {PyBytes_AsString(key), (size_t)Py_SIZE(key)};
    td_client *client = connection->client;
    td_error err;
    connection->unflushed = true;
    td_code code = td_client_post_record(client, type, packed, body, size, TD_NEVER_WAIT, &err);
    if (TD_LIKELY(code != TD_WOULD_WAIT)) {
        return code == TD_OK || tdpy_raise(&err);
    }
    tdpy_wait wait;
    Py_INCREF(key); /* another thread may push it out of its cache meanwhile */
    tdpy_wait_begin(&wait);
    code = td_client_post_record(client, type, packed, body, size, patience, &err);
    bool ok = tdpy_wait_end(&wait, code, &err);
    connection->unflushed = true;
    Py_DECREF(key);
    return ok;
}

static int optional_path(PyObject *path, void *bytes)
{
    return path == Py_None ? 1 : PyUnicode_FSConverter(path, bytes);
}

static int connection_init(tdpy_connection *self, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    if (self->client) {
        tdpy_raise_format(TD_ERR_INVALID, "a client is initialised only once");
        return -1;
    }
    td_client_config config = {.interrupted = tdpy_wait_interrupted, .has_deadline = true};
    PyObject *address = NULL, *program = NULL;
    if (!PyArg_ParseTuple(arguments, "O&zddO&:connect", optional_path, &address, &config.token,
                          &config.retry, &config.deadline, PyUnicode_FSConverter, &program)) {
        return -1;
    }
    config.address = address ? PyBytes_AsString(address) : NULL;
    config.daemon_program = PyBytes_AsString(program);
    td_error err;
    bool ok = td_client_new(&config, &self->client, &err) == TD_OK || tdpy_raise(&err);
    Py_XDECREF(address);
    Py_DECREF(program);
    return ok ? 0 : -1;
}

/* _connection.py has closed it by now, so this does not wait. */
static void connection_dealloc(tdpy_connection *self)
{
    td_client_release(self->client);
    tdpy_row_key_clear(&self->row_key);
    tdpy_free(&self->base);
}

static PyObject *wait_for(PyObject *object, td_code (*action)(td_client *, td_error *),
                          bool impatient)
{
    tdpy_connection *self = tdpy_as_connection(object);
    if (!self) {
        return NULL;
    }
    tdpy_wait wait;
    td_error err;
    tdpy_wait_begin(&wait);
    wait.impatient = impatient;
    td_code code = action(self->client, &err);
    return tdpy_wait_end(&wait, code, &err) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *connection_reach(PyObject *self, PyObject *unused)
{
    (void)unused;
    return wait_for(self, td_client_reach, false);
}

static PyObject *connection_close(PyObject *self, PyObject *patient)
{
    return wait_for(self, td_client_close, patient == Py_False);
}

static PyObject *connection_report_kept(PyObject *self, PyObject *unused)
{
    (void)unused;
    return wait_for(self, td_client_report_kept, false);
}

static PyObject *connection_request(PyObject *object, PyObject *given)
{
    tdpy_connection *self = tdpy_as_connection(object);
    const char *method = NULL;
    PyObject *arguments = NULL, *options = NULL;
    int wait = 0;
    if (!self || !PyArg_ParseTuple(given, "sO!O!p:call", &method, &PyTuple_Type, &arguments,
                                   &PyDict_Type, &options, &wait)) {
        return NULL;
    }
    return tdpy_request(self, method, arguments, options, wait);
}

static PyObject *connection_address(PyObject *object, void *unused)
{
    (void)unused;
    tdpy_connection *self = tdpy_as_connection(object);
    return self ? PyUnicode_DecodeFSDefault(td_client_address(self->client)) : NULL;
}

static PyMethodDef methods[] = {
    {"append", TDPY_METHOD(tdpy_connection_append), METH_FASTCALL | METH_KEYWORDS,
     "append($self, /, name, row, *, wait=True, create=True, priority=None, "
     "position=False, timeout=None)\n--\n\n" TDPY_APPEND_DOC},
    {"_request", connection_request, METH_VARARGS, NULL},
    {"_reach", connection_reach, METH_NOARGS, NULL},
    {"_report_kept", connection_report_kept, METH_NOARGS, NULL},
    {"_close", connection_close, METH_O, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"_unflushed", T_BOOL, offsetof(tdpy_connection, unflushed), 0, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"address", connection_address, NULL, "The daemon's address.", NULL},
    {0},
};

bool tdpy_add_connection_type(PyObject *module)
{
    static PyType_Slot slots[] = {
        {Py_tp_init, connection_init}, {Py_tp_dealloc, connection_dealloc},
        {Py_tp_methods, methods},      {Py_tp_members, members},
        {Py_tp_getset, properties},    {0, NULL},
    };
    static PyType_Spec spec = {"tensord._native.Connection", sizeof(tdpy_connection), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    connection_type = tdpy_add_type(module, &spec);
    return connection_type != NULL;
}
