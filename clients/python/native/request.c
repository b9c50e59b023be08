#include "request.h"

#include "metrics.h"
#include "waiting.h"

bool tdpy_request_start(tdpy_packer *packer, tdpy_connection *connection, const char *method,
                        size_t param_count)
{
    *packer = (tdpy_packer){.connection = &connection->base};
    packer->draft = td_draft_new(connection->client, method, param_count);
    if (!packer->draft) {
        PyErr_NoMemory();
        return false;
    }
    packer->out = td_draft_packer(packer->draft);
    return true;
}

PyObject *tdpy_request_cancel(tdpy_packer *packer)
{
    td_draft_cancel(packer->draft);
    Py_CLEAR(packer->lent);
    return NULL;
}

/* Sets `reply` if the daemon answered with one, whether or not it could be read. */
static PyObject *call(tdpy_packer *packer, td_result_form form, td_reply **reply)
{
    int64_t count = 0;
    td_error err;
    tdpy_wait wait;
    tdpy_wait_begin(&wait);
    td_code code = form == TD_GIVES_COUNT ? td_draft_call_int(packer->draft, &count, &err)
                                          : td_draft_call(packer->draft, reply, &err);
    PyObject *result = !tdpy_wait_end(&wait, code, &err) ? NULL
                       : form == TD_GIVES_COUNT          ? PyLong_FromLongLong(count)
                                                         : tdpy_from_reply(*reply, form);
    Py_CLEAR(packer->lent);
    return result;
}

PyObject *tdpy_request_call(tdpy_packer *packer, td_result_form form)
{
    td_reply *reply = NULL;
    PyObject *result = call(packer, form, &reply);
    td_reply_release(reply);
    return result;
}

/* A signal that came with the answer would raise as soon as this returned, and lose what was
 * removed. So its handler runs here, where the answer can be handed back. */
static PyObject *call_to_consume(tdpy_packer *packer, const td_method *method, bool plain)
{
    const char *name = PyUnicode_AsUTF8AndSize(packer->name, NULL);
    if (!name) {
        return tdpy_request_cancel(packer);
    }
    td_reply *reply = NULL;
    PyObject *result = call(packer, plain ? TD_GIVES_OBJECT : method->result, &reply);
    bool interrupted =
        result ? PyErr_CheckSignals() < 0 : reply && !PyErr_ExceptionMatches(PyExc_Exception);
    if (interrupted) {
        td_client_keep(((tdpy_connection *)packer->connection)->client, method, td_str_from(name),
                       plain, reply);
        Py_CLEAR(result);
    }
    td_reply_release(reply);
    return result;
}

PyObject *tdpy_request_post(tdpy_packer *packer, td_patience patience)
{
    tdpy_connection *connection = (tdpy_connection *)packer->connection;
    td_error err;
    bool ok = false;
    td_code code = td_draft_post(packer->draft, TD_NEVER_WAIT, &err);
    if (code == TD_WOULD_WAIT) {
        tdpy_wait wait;
        tdpy_wait_begin(&wait);
        code = td_draft_post(packer->draft, patience, &err);
        ok = tdpy_wait_end(&wait, code, &err);
    } else {
        ok = code == TD_OK || tdpy_raise(&err);
    }
    connection->unflushed = true;
    Py_CLEAR(packer->lent);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static bool pack_argument(tdpy_packer *packer, PyObject *argument, td_parameter_type type,
                          PyObject *options)
{
    if (type == TD_AS_ROWS || type == TD_AS_VALUE || type == TD_AS_ARRAYS) {
        packer->tuples = type == TD_AS_ROWS    ? TDPY_TUPLES_ASK
                         : type == TD_AS_VALUE ? TDPY_TUPLES_WRAPPED
                                               : TDPY_TUPLES_BARE;
        return tdpy_pack_value(packer, argument, TDPY_PARAM_DEPTH);
    }
    if (type != TD_AS_METRICS) {
        return tdpy_pack_plain(packer, argument, TDPY_PARAM_DEPTH);
    }
    tdpy_metrics metrics;
    bool ok =
        tdpy_metrics_gather(&metrics, argument, false) &&
        tdpy_metrics_pack(&metrics, 0, metrics.count, packer) &&
        (!metrics.definitions || PyDict_SetItemString(options, "create", metrics.definitions) == 0);
    tdpy_metrics_free(&metrics);
    return ok;
}

static bool pack_params(tdpy_packer *packer, const td_method *method, PyObject *arguments,
                        PyObject *options, bool has_options)
{
    for (Py_ssize_t i = 0; i < Py_SIZE(arguments); i++) {
        packer->name = PyTuple_GetItem(arguments, 0);
        if (!pack_argument(packer, PyTuple_GetItem(arguments, i),
                           i < TD_ARGUMENTS_MAX ? method->arguments[i].type : TD_AS_OBJECT,
                           options)) {
            return false;
        }
    }
    return !has_options || tdpy_pack_options(packer, options, 0);
}

PyObject *tdpy_request(tdpy_connection *connection, const char *method, PyObject *arguments,
                       PyObject *options, bool wait)
{
    const td_method *form = td_method_find_or_guess(td_str_from(method));
    bool has_options = PyDict_Size(options) > 0 || form->id == TD_METHOD_LOG; /* media add one */
    PyObject *plain = has_options ? PyDict_GetItemString(options, "plain") : NULL;
    int is_plain = plain ? PyObject_IsTrue(plain) : 0;
    tdpy_packer packer;
    if (is_plain < 0 || !tdpy_request_start(&packer, connection, method,
                                            (size_t)Py_SIZE(arguments) + has_options)) {
        return NULL;
    }
    if (!pack_params(&packer, form, arguments, options, has_options)) {
        return tdpy_request_cancel(&packer);
    }
    bool takes = form->flags & TD_CONSUMES || form->id == TD_METHOD_CLAIM;
    if (wait && takes && packer.name && PyUnicode_Check(packer.name)) {
        return call_to_consume(&packer, form, is_plain);
    }
    return wait ? tdpy_request_call(&packer, is_plain ? TD_GIVES_OBJECT : form->result)
                : tdpy_request_post(&packer, TD_WAIT);
}
