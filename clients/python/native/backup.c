#include "backup.h"

#include "client/backup.h"
#include "connection.h"
#include "waiting.h"

static PyObject *backup(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *object = NULL;
    const char *path = NULL;
    tdpy_connection *connection =
        PyArg_ParseTuple(arguments, "Oy", &object, &path) ? tdpy_as_connection(object) : NULL;
    if (!connection) {
        return NULL;
    }
    td_backup_report report = {0};
    tdpy_wait wait;
    td_error err;
    tdpy_wait_begin(&wait);
    td_code code = td_client_backup(connection->client, path, &report, &err);
    if (!tdpy_wait_end(&wait, code, &err)) {
        return NULL;
    }
    return Py_BuildValue("{sKsKsK}", "files", (unsigned long long)report.files, "bytes",
                         (unsigned long long)report.bytes, "copied",
                         (unsigned long long)report.copied);
}

PyMethodDef tdpy_backup_functions[] = {
    {"backup", backup, METH_VARARGS, NULL},
    {0},
};
