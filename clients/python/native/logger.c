#include "logger.h"

#include <math.h>

#include "base/clock.h"
#include "request.h"
#include "scalar_keys.h"
#include "signature.h"

typedef struct logger {
    PyObject base;
    tdpy_connection *connection;
    PyObject *run, *options, *packed_options;
    PyObject *drop; /* takes each exception in the caller's place, unless it is None */
    tdpy_scalar_keys keys;
} logger;

static td_patience patience_of(const logger *self)
{
    return self->drop == Py_None ? TD_WAIT : TD_WAIT_BRIEFLY;
}

static bool post_scalars(logger *self, tdpy_metrics *metrics, bool has_step)
{
    PyObject *key = tdpy_scalar_keys_get(&self->keys, metrics, self->run, self->packed_options);
    return key && tdpy_post_record(
                      self->connection, has_step ? TD_RECORD_SCALARS : TD_RECORD_SCALARS_NO_STEP,
                      key, metrics->scalars,
                      sizeof(td_record_stamp) + metrics->count * sizeof(double), patience_of(self));
}

static bool post_message(logger *self, const tdpy_metrics *metrics, bool has_step)
{
    tdpy_packer packer;
    if (!tdpy_request_start(&packer, self->connection, "log", 3)) {
        return false;
    }
    if (!tdpy_pack_plain(&packer, self->run, TDPY_PARAM_DEPTH) ||
        !tdpy_metrics_pack(metrics, &packer) ||
        !tdpy_pack_options(&packer, self->options, 1 + has_step)) {
        return tdpy_request_cancel(&packer);
    }
    td_pack_text(packer.out, "time");
    td_pack_double(packer.out, metrics->scalars->stamp.time);
    if (has_step) {
        td_pack_text(packer.out, "step");
        td_pack_int(packer.out, metrics->scalars->stamp.step);
    }
    PyObject *none = tdpy_request_post(&packer, patience_of(self));
    Py_XDECREF(none);
    return none != NULL;
}

static bool read_time(PyObject *given, double *time)
{
    if (!given || given == Py_None) {
        *time = td_unix_time();
        return true;
    }
    *time = PyFloat_AsDouble(given);
    if (PyErr_Occurred()) {
        return PyErr_ExceptionMatches(PyExc_TypeError) &&
               tdpy_raise_expected(TD_ERR_INVALID, "a time in Unix seconds", given);
    }
    return isfinite(*time) || tdpy_raise_format(TD_ERR_INVALID, "a time must be finite");
}

static bool log_values(logger *self, PyObject *values, PyObject *step, PyObject *time)
{
    td_record_stamp stamp = {0};
    bool has_step = step && step != Py_None;
    tdpy_metrics metrics;
    /* The values go first, so that log("loss", 0.5) is not told of its step. */
    bool ok = tdpy_metrics_gather(&metrics, values) &&
              (!has_step || tdpy_int64(step, TD_ERR_INVALID, "an integer step", &stamp.step)) &&
              read_time(time, &stamp.time);
    if (ok) {
        metrics.scalars->stamp = stamp;
        ok = metrics.all_scalar && metrics.count > 0 ? post_scalars(self, &metrics, has_step)
                                                     : post_message(self, &metrics, has_step);
    }
    tdpy_metrics_free(&metrics);
    return ok;
}

static PyObject *drop_or_raise(logger *self)
{
    if (self->drop == Py_None || !PyErr_ExceptionMatches(PyExc_Exception)) {
        return NULL;
    }
    PyObject *type = NULL, *error = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    PyObject *result = PyObject_CallFunctionObjArgs(self->drop, error, NULL);
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return result;
}

static PyObject *raise_with_usage(void)
{
    PyObject *type = NULL, *error = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_Format(type, "%S; metrics go in one dict, as in log({\"loss\": 0.5}, step=1)", error);
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return NULL;
}

static PyObject *logger_log(logger *self, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *keywords)
{
    static tdpy_signature signature = {"log", {"values", "step", "time"}, 1, 2, {0}};
    PyObject *given[TDPY_PARAMETERS_MAX];
    if (!self->connection) {
        return (PyObject *)tdpy_as_connection(NULL);
    }
    if (!tdpy_bind(&signature, arguments, count, keywords, given)) {
        return raise_with_usage();
    }
    return log_values(self, given[0], given[1], given[2]) ? Py_NewRef(Py_None)
                                                          : drop_or_raise(self);
}

static int logger_init(logger *self, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    PyObject *connection = NULL, *run = NULL, *options = NULL, *drop = NULL;
    if (!PyArg_ParseTuple(arguments, "OUO!O:Run", &connection, &run, &PyDict_Type, &options,
                          &drop)) {
        return -1;
    }
    PyObject *packed = tdpy_options_as_bytes(options);
    if (!packed || !tdpy_may_adopt(self->connection, connection)) {
        Py_XDECREF(packed);
        return -1;
    }
    self->connection = (tdpy_connection *)Py_NewRef(connection);
    self->run = Py_NewRef(run);
    self->options = Py_NewRef(options);
    self->packed_options = packed;
    self->drop = Py_NewRef(drop);
    return 0;
}

static int logger_traverse(logger *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(&self->base));
    Py_VISIT(self->connection);
    Py_VISIT(self->options);
    Py_VISIT(self->drop);
    return 0;
}

static void logger_dealloc(logger *self)
{
    PyObject_GC_UnTrack(self);
    tdpy_scalar_keys_clear(&self->keys);
    Py_XDECREF((PyObject *)self->connection);
    Py_XDECREF(self->run);
    Py_XDECREF(self->options);
    Py_XDECREF(self->packed_options);
    Py_XDECREF(self->drop);
    tdpy_free(&self->base);
}

bool tdpy_add_logger_type(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"log", TDPY_METHOD(logger_log), METH_FASTCALL | METH_KEYWORDS,
         "log($self, /, values, step=None, *, time=None)\n--\n\n"
         "Logs a dict of metrics, and returns at once. Nested keys are joined with '/'."},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_init, logger_init},
        {Py_tp_traverse, logger_traverse},
        {Py_tp_dealloc, logger_dealloc},
        {Py_tp_methods, methods},
        {0, NULL},
    };
    static PyType_Spec spec = {"tensord._native.Logger", sizeof(logger), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
                               slots};
    return tdpy_add_type(module, &spec) != NULL;
}
