#include "holder.h"

#include "connection.h"
#include "waiting.h"

#define HELD "tensord.holder"

static PyObject *hold(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *object = NULL;
    const char *run = NULL, *launch = NULL;
    long long worker = 0;
    int attr = 0, lease = 0;
    if (!PyArg_ParseTuple(arguments, "OsLzpi", &object, &run, &worker, &launch, &attr, &lease)) {
        return NULL;
    }
    tdpy_connection *connection = tdpy_as_connection(object);
    if (!connection) {
        return NULL;
    }
    td_holder *holder = NULL;
    tdpy_wait wait;
    td_error err;
    tdpy_wait_begin(&wait);
    td_code code = td_client_hold(connection->client, run,
                                  TD_ARGS(td_int("worker", worker), td_text("launch", launch),
                                          td_bool("attr", attr), td_int("lease", lease)),
                                  &holder, &err);
    return tdpy_wait_end(&wait, code, &err) ? PyCapsule_New(holder, HELD, NULL) : NULL;
}

static PyObject *leave(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *capsule = NULL;
    const char *type = NULL, *message = NULL;
    int patient = 0;
    if (!PyArg_ParseTuple(arguments, "Ozzp", &capsule, &type, &message, &patient)) {
        return NULL;
    }
    td_holder *holder = PyCapsule_GetPointer(capsule, HELD);
    if (!holder || PyCapsule_SetName(capsule, NULL) != 0) { /* so that it is freed once */
        return NULL;
    }
    tdpy_wait wait;
    td_error err;
    tdpy_wait_begin(&wait);
    td_code code = td_holder_leave(holder, type, message, patient, &err);
    return tdpy_wait_end(&wait, code, &err) ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef tdpy_holder_functions[] = {
    {"hold", hold, METH_VARARGS, NULL},
    {"leave", leave, METH_VARARGS, NULL},
    {0},
};
