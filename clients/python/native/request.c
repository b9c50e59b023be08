#include "request.h"

#include <math.h>

#include "metrics.h"
#include "waiting.h"

/* What sets a method apart from one whose arguments and result are bare MessagePack. */
typedef struct method_form {
    const char *name;
    const char *arguments; /* for each: p for plain, v for a value, m for metrics */
    tdpy_tuples tuples;
    tdpy_result result;
} method_form;

static const method_form forms[] = {
    {"append", "pv", TDPY_TUPLES_ASK, TDPY_COUNT},
    {"extend", "pv", TDPY_TUPLES_ASK, TDPY_COUNT},
    {"accumulate", "pv", TDPY_TUPLES_ASK, TDPY_COUNT},
    {"allreduce", "pv", TDPY_TUPLES_WRAPPED, TDPY_ONE_VALUE},
    {"values", "", TDPY_TUPLES_BARE, TDPY_ONE_VALUE},
    {"sample", "", TDPY_TUPLES_BARE, TDPY_MAP_OF_VALUES},
    {"set_priorities", "pvv", TDPY_TUPLES_BARE, TDPY_NO_VALUES},
    {"gather", "pv", TDPY_TUPLES_BARE, TDPY_ONE_VALUE},
    {"reduce", "", TDPY_TUPLES_BARE, TDPY_ONE_VALUE},
    {"drain", "", TDPY_TUPLES_BARE, TDPY_ONE_VALUE},
    {"tail", "", TDPY_TUPLES_BARE, TDPY_MAP_OF_VALUES},
    {"take", "", TDPY_TUPLES_BARE, TDPY_MAP_OF_VALUES},
    {"histogram", "", TDPY_TUPLES_BARE, TDPY_MAP_OF_VALUES},
    {"series", "", TDPY_TUPLES_BARE, TDPY_MAP_OF_VALUES},
    {"log", "pm", TDPY_TUPLES_BARE, TDPY_NO_VALUES},
    {"log_rows", "ppv", TDPY_TUPLES_BARE, TDPY_COUNT},
};

static const method_form *find_form(const char *method)
{
    static const method_form bare = {NULL, "", TDPY_TUPLES_BARE, TDPY_NO_VALUES};
    for (size_t i = 0; i < TD_COUNT(forms); i++) {
        if (strcmp(forms[i].name, method) == 0) {
            return &forms[i];
        }
    }
    return &bare;
}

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

PyObject *tdpy_request_call(tdpy_packer *packer, tdpy_result form)
{
    td_reply *reply = NULL;
    int64_t count = 0;
    td_error err;
    tdpy_wait wait;
    tdpy_wait_begin(&wait, ((tdpy_connection *)packer->connection)->wait_limit);
    td_code code = form == TDPY_COUNT ? td_draft_call_int(packer->draft, &count, &err)
                                      : td_draft_call(packer->draft, &reply, &err);
    PyObject *result = !tdpy_wait_end(&wait, code, &err) ? NULL
                       : form == TDPY_COUNT              ? PyLong_FromLongLong(count)
                                                         : tdpy_from_reply(reply, form);
    td_reply_release(reply);
    Py_CLEAR(packer->lent);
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
        tdpy_wait_begin(&wait, INFINITY);
        code = td_draft_post(packer->draft, patience, &err);
        ok = tdpy_wait_end(&wait, code, &err);
    } else {
        ok = code == TD_OK || tdpy_raise(&err);
    }
    connection->unflushed = true;
    Py_CLEAR(packer->lent);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static bool pack_argument(tdpy_packer *packer, PyObject *argument, char kind)
{
    if (kind == 'v') {
        return tdpy_pack_value(packer, argument, TDPY_PARAM_DEPTH);
    }
    if (kind == 'p') {
        return tdpy_pack_plain(packer, argument, TDPY_PARAM_DEPTH);
    }
    tdpy_metrics metrics;
    bool ok = tdpy_metrics_gather(&metrics, argument) && tdpy_metrics_pack(&metrics, packer);
    tdpy_metrics_free(&metrics);
    return ok;
}

static bool pack_params(tdpy_packer *packer, const method_form *form, PyObject *arguments,
                        PyObject *options)
{
    const char *kinds = form->arguments;
    packer->tuples = form->tuples;
    for (Py_ssize_t i = 0; i < Py_SIZE(arguments); i++) {
        packer->name = PyTuple_GetItem(arguments, 0);
        if (!pack_argument(packer, PyTuple_GetItem(arguments, i),
                           (char)(*kinds ? *kinds++ : 'p'))) {
            return false;
        }
    }
    return PyDict_Size(options) == 0 || tdpy_pack_options(packer, options, 0);
}

PyObject *tdpy_request(tdpy_connection *connection, const char *method, PyObject *arguments,
                       PyObject *options, bool wait)
{
    const method_form *form = find_form(method);
    bool has_options = PyDict_Size(options) > 0;
    PyObject *plain = has_options ? PyDict_GetItemString(options, "plain") : NULL;
    int is_plain = plain ? PyObject_IsTrue(plain) : 0;
    tdpy_packer packer;
    if (is_plain < 0 || !tdpy_request_start(&packer, connection, method,
                                            (size_t)Py_SIZE(arguments) + has_options)) {
        return NULL;
    }
    if (!pack_params(&packer, form, arguments, options)) {
        return tdpy_request_cancel(&packer);
    }
    return wait ? tdpy_request_call(&packer, is_plain ? TDPY_NO_VALUES : form->result)
                : tdpy_request_post(&packer, TD_WAIT);
}
