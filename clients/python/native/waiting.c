#include "waiting.h"

#include <unistd.h>

#include "client/wait.h"

/* Set only while this thread is without the GIL. */
static _Thread_local tdpy_wait *current;

void tdpy_wait_begin(tdpy_wait *wait)
{
    wait->impatient = false;
    current = wait;
    wait->thread = PyEval_SaveThread();
}

bool tdpy_wait_end(tdpy_wait *wait, td_code code, const td_error *err)
{
    PyEval_RestoreThread(wait->thread);
    current = NULL;
    if (PyErr_Occurred()) {
        return false;
    }
    return code == TD_OK || tdpy_raise(err);
}

bool tdpy_wait_interrupted(void *unused)
{
    (void)unused;
    tdpy_wait *wait = current;
    if (!wait || wait->impatient) {
        return true;
    }
    /* Only the main thread runs signal handlers. Another that asked for the GIL while Python was
     * ending would be stopped on the spot, in the middle of libtensord. */
    if (gettid() != getpid()) {
        return false;
    }
    PyEval_RestoreThread(wait->thread);
    current = NULL;
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    current = wait;
    wait->thread = PyEval_SaveThread();
    return raised;
}

static _Thread_local PyObject *pause_function;

static bool call_pause_function(const struct pollfd *watched, size_t count, double seconds,
                                bool for_others)
{
    PyObject *events = PyDict_New();
    for (size_t i = 0; events && i < count; i++) {
        PyObject *fd = PyLong_FromLong(watched[i].fd);
        PyObject *writes = watched[i].events & POLLOUT ? Py_True : Py_False;
        if (!fd || (watched[i].fd >= 0 && PyDict_SetItem(events, fd, writes) < 0)) {
            Py_CLEAR(events);
        }
        Py_XDECREF(fd);
    }
    PyObject *none = events ? PyObject_CallFunction(pause_function, "OdO", events, seconds,
                                                    for_others ? Py_True : Py_False)
                            : NULL;
    Py_XDECREF(events);
    return tdpy_discard(none);
}

/* What the function raises is left set, for tdpy_wait_end. */
static bool pause_call(const struct pollfd *watched, size_t count, double seconds, bool for_others)
{
    tdpy_wait *wait = current;
    if (!wait) {
        return false;
    }
    seconds = wait->impatient ? TD_MIN(seconds, TD_TICK_SECONDS) : seconds;
    PyEval_RestoreThread(wait->thread);
    current = NULL;
    bool resumed = !PyErr_Occurred() && call_pause_function(watched, count, seconds, for_others);
    current = wait;
    wait->thread = PyEval_SaveThread();
    return resumed;
}

static PyObject *cooperate(PyObject *module, PyObject *function)
{
    (void)module;
    PyObject *before = pause_function;
    pause_function = function == Py_None ? NULL : Py_NewRef(function);
    td_cooperate(pause_function ? pause_call : NULL);
    Py_XDECREF(before);
    return Py_NewRef(Py_None);
}

PyMethodDef tdpy_waiting_functions[] = {
    {"cooperate", cooperate, METH_O, NULL},
    {0},
};
