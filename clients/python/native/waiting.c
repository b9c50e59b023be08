#include "waiting.h"

#include <unistd.h>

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
