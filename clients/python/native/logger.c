#include "logger.h"

#include <math.h>

#include "base/clock.h"
#include "client/draft.h"
#include "client/feed_state.h"
#include "request.h"
#include "scalar_keys.h"
#include "signature.h"
#include "waiting.h"

typedef struct logger {
    PyObject base;
    tdpy_connection *connection;
    PyObject *run, *options, *packed_options;
    PyObject *drop; /* takes a call's exceptions in the caller's place, unless it is None */
    td_patience patience;
    bool logged_empty_list;
    tdpy_scalar_keys keys;
} logger;

static bool post_scalars(logger *self, PyObject *key, const tdpy_metrics *metrics, bool has_step)
{
    return tdpy_post_record(
        self->connection, has_step ? TD_RECORD_SCALARS : TD_RECORD_SCALARS_NO_STEP, key,
        metrics->scalars, sizeof(td_record_stamp) + metrics->count * sizeof(double),
        self->patience);
}

/* Of `count` metrics from `first`. A message that fails has been cancelled. */
static bool pack_message(logger *self, const tdpy_metrics *metrics, size_t first, size_t count,
                         PyObject *definitions, bool has_step, tdpy_packer *packer)
{
    if (!tdpy_request_start(packer, self->connection, "log", 3)) {
        return false;
    }
    if (!tdpy_pack_plain(packer, self->run, TDPY_PARAM_DEPTH) ||
        !tdpy_metrics_pack(metrics, first, count, packer) ||
        !tdpy_pack_options(packer, self->options, (size_t)1 + has_step + !!definitions)) {
        return tdpy_request_cancel(packer);
    }
    td_pack_text(packer->out, "time");
    td_pack_double(packer->out, metrics->scalars->stamp.time);
    if (has_step) {
        td_pack_text(packer->out, "step");
        td_pack_int(packer->out, metrics->scalars->stamp.step);
    }
    if (definitions) {
        td_pack_text(packer->out, "create");
        return tdpy_pack_plain(packer, definitions, TDPY_PARAM_DEPTH + 1) ||
               tdpy_request_cancel(packer);
    }
    return true;
}

static bool post(const logger *self, tdpy_packer *packer)
{
    return tdpy_discard(tdpy_request_post(packer, self->patience));
}

/* Moves the pending exception to the list of the call's failures, if the run drops those. */
static bool keep_failure(const logger *self, PyObject **failures)
{
    PyObject *error = self->drop == Py_None ? NULL : tdpy_catch();
    *failures = error && !*failures ? PyList_New(0) : *failures;
    bool kept = error && *failures && PyList_Append(*failures, error) == 0;
    Py_XDECREF(error);
    return kept;
}

static bool post_alone(logger *self, const tdpy_metrics *metrics, size_t index, bool has_step)
{
    PyObject *key = metrics->entries[index].key;
    PyObject *found = metrics->definitions ? PyDict_GetItem(metrics->definitions, key) : NULL;
    PyObject *definitions = found ? Py_BuildValue("{OO}", key, found) : NULL;
    tdpy_packer packer;
    bool ok = (!found || definitions) &&
              pack_message(self, metrics, index, 1, definitions, has_step, &packer) &&
              post(self, &packer);
    Py_XDECREF(definitions);
    return ok;
}

/* Keeps the refusals so far among the failures. A daemon that is away leaves them for later. */
static bool await_verdicts(const logger *self, PyObject **failures)
{
    td_error err;
    tdpy_wait wait;
    tdpy_wait_begin(&wait);
    td_code code = td_client_await_verdicts(self->connection->client, self->patience, &err);
    bool is_away = code == TD_WOULD_WAIT || code == TD_ERR_CONNECTION;
    return tdpy_wait_end(&wait, is_away ? TD_OK : code, &err) || keep_failure(self, failures);
}

/* Takes the list, which may be NULL. With `own`, all of them are of one call. */
static bool drop_failures(const logger *self, PyObject **failures, bool own)
{
    if (!*failures) {
        return true;
    }
    PyObject *none =
        PyObject_CallFunctionObjArgs(self->drop, *failures, own ? Py_True : Py_False, NULL);
    Py_CLEAR(*failures);
    return tdpy_discard(none);
}

/* The daemon counts each message that it refuses, so this call's are told apart from the others'.
 */
static bool post_each_alone(logger *self, const tdpy_metrics *metrics, bool has_step,
                            PyObject **failures)
{
    PyObject *earlier = NULL;
    bool ok = await_verdicts(self, &earlier) && drop_failures(self, &earlier, false);
    Py_XDECREF(earlier);
    for (size_t i = 0; ok && i < metrics->count; i++) {
        ok = post_alone(self, metrics, i, has_step) || keep_failure(self, failures);
    }
    return ok && await_verdicts(self, failures) && drop_failures(self, failures, true);
}

/* A value that cannot be packed, or is too large for a message or for the daemon's memory, fails a
 * whole message. So where that could take others with it, each goes alone. */
static bool post_message(logger *self, const tdpy_metrics *metrics, bool has_step,
                         PyObject **failures)
{
    tdpy_packer packer;
    bool packed =
        pack_message(self, metrics, 0, metrics->count, metrics->definitions, has_step, &packer);
    if (!metrics->partial || metrics->count < 2 ||
        (packed && td_draft_size(packer.draft) <= TD_RECORD_MAX)) {
        return packed && post(self, &packer);
    }
    if (packed) {
        tdpy_request_cancel(&packer);
    } else if (PyErr_ExceptionMatches(PyExc_Exception)) {
        PyErr_Clear();
    } else {
        return false;
    }
    return post_each_alone(self, metrics, has_step, failures);
}

/* An empty list that came first has made a metric of vectors, where media cannot go. */
static bool make_way(logger *self, const tdpy_metrics *metrics)
{
    self->logged_empty_list |= metrics->has_empty_list;
    if (!metrics->definitions || !self->logged_empty_list) {
        return true;
    }
    return tdpy_discard(PyObject_CallMethod(&self->base, "_make_way", "(O)", metrics->definitions));
}

/* The first release's daemon takes no definitions, so _older.py makes the metrics beforehand. */
static bool define_if_outdated(logger *self, tdpy_metrics *metrics)
{
    if (!metrics->definitions || td_client_takes_definitions(self->connection->client)) {
        return true;
    }
    PyObject *done = PyObject_CallMethod(&self->base, "_define", "(O)", metrics->definitions);
    if (done == Py_True) {
        Py_CLEAR(metrics->definitions);
    }
    return tdpy_discard(done);
}

static bool post_metrics(logger *self, tdpy_metrics *metrics, bool has_step, PyObject **failures)
{
    if (TD_LIKELY(metrics->all_scalar && metrics->count > 0)) {
        PyObject *key = tdpy_scalar_keys_get(&self->keys, metrics, self->run, self->packed_options);
        if (TD_LIKELY(key != NULL)) {
            return post_scalars(self, key, metrics, has_step);
        }
        PyErr_Clear(); /* a message finds the key that is to blame */
    }
    return (metrics->count == 0 && metrics->left_out) ||
           (make_way(self, metrics) && define_if_outdated(self, metrics) &&
            post_message(self, metrics, has_step, failures));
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

static PyObject *log_values(logger *self, PyObject *values, PyObject *step, PyObject *time)
{
    td_record_stamp stamp = {0};
    bool has_step = step && step != Py_None;
    tdpy_metrics metrics;
    /* The values go first, so that log("loss", 0.5) is not told of its step. */
    bool ok = tdpy_metrics_gather(&metrics, values, self->drop != Py_None) &&
              (!has_step || tdpy_int64(step, TD_ERR_INVALID, "an integer step", &stamp.step)) &&
              read_time(time, &stamp.time);
    PyObject *failures = NULL;
    if (ok && metrics.left_out) {
        failures = Py_BuildValue("[O]", metrics.left_out);
        ok = failures != NULL;
    }
    if (ok) {
        metrics.scalars->stamp = stamp;
        ok = post_metrics(self, &metrics, has_step, &failures);
    }
    tdpy_metrics_free(&metrics);
    ok = (ok || keep_failure(self, &failures)) &&
         (TD_LIKELY(!failures) || drop_failures(self, &failures, false));
    Py_XDECREF(failures);
    return ok ? Py_NewRef(Py_None) : NULL;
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
    return log_values(self, given[0], given[1], given[2]);
}

static int logger_init(logger *self, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    PyObject *connection = NULL, *run = NULL, *options = NULL, *drop = NULL;
    int patient = 0;
    if (!PyArg_ParseTuple(arguments, "OUO!Op:Run", &connection, &run, &PyDict_Type, &options, &drop,
                          &patient)) {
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
    self->patience = patient ? TD_WAIT : TD_WAIT_BRIEFLY;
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
