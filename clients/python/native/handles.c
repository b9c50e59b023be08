#include "handles.h"

#include "client/feed_state.h"
#include "connection.h"
#include "pack.h"
#include "protocol/message.h"
#include "protocol/methods.h"
#include "results.h"

static PyObject *pack_options(PyObject *module, PyObject *options)
{
    (void)module;
    return PyDict_Check(options) ? tdpy_options_as_bytes(options)
                                 : tdpy_raise_expected(TD_ERR_INVALID, "a dict", options);
}

static PyObject *unpack(PyObject *module, PyObject *bytes)
{
    (void)module;
    if (!PyBytes_Check(bytes)) {
        return tdpy_raise_expected(TD_ERR_INVALID, "bytes", bytes);
    }
    td_str packed = tdpy_bytes_view(bytes);
    td_arena arena = {0};
    msgpack_object object;
    td_error err;
    PyObject *result = td_object_read(packed.data, packed.size, &arena, &object, &err) == TD_OK
                           ? tdpy_from_object(&object)
                           : tdpy_raise(&err);
    td_arena_free(&arena);
    return result;
}

static PyObject *takes_option(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *name = NULL, *option = NULL;
    if (!PyArg_ParseTuple(arguments, "ss", &name, &option)) {
        return NULL;
    }
    const td_method *method = td_method_find(td_str_from(name));
    return PyBool_FromLong(method &&
                           td_option_find(td_str_from(option), method->options) != TD_NO_OPTION);
}

static PyObject *takes_definitions(PyObject *module, PyObject *object)
{
    (void)module;
    tdpy_connection *connection = tdpy_as_connection(object);
    return connection ? PyBool_FromLong(td_client_takes_definitions(connection->client)) : NULL;
}

static PyObject *follow(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *first = NULL, *second = NULL;
    if (!PyArg_ParseTuple(arguments, "OO", &first, &second)) {
        return NULL;
    }
    tdpy_connection *connection = tdpy_as_connection(first);
    tdpy_connection *leader = connection ? tdpy_as_connection(second) : NULL;
    if (!leader) {
        return NULL;
    }
    td_client_follow(connection->client, leader->client);
    return Py_NewRef(Py_None);
}

static PyObject *rest(PyObject *module, PyObject *object)
{
    (void)module;
    tdpy_connection *connection = tdpy_as_connection(object);
    if (!connection) {
        return NULL;
    }
    td_client_rest(connection->client);
    return Py_NewRef(Py_None);
}

static PyObject *count_undelivered(PyObject *module, PyObject *object)
{
    (void)module;
    tdpy_connection *connection = tdpy_as_connection(object);
    return connection ? PyLong_FromSize_t(td_client_count_undelivered(connection->client)) : NULL;
}

PyMethodDef tdpy_handle_functions[] = {
    {"pack_options", pack_options, METH_O, NULL},
    {"unpack", unpack, METH_O, NULL},
    {"takes_option", takes_option, METH_VARARGS, NULL},
    {"takes_definitions", takes_definitions, METH_O, NULL},
    {"follow", follow, METH_VARARGS, NULL},
    {"rest", rest, METH_O, NULL},
    {"count_undelivered", count_undelivered, METH_O, NULL},
    {0},
};
