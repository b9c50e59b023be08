/* Waits in libtensord, with the GIL released and Ctrl-C still heard. */
#ifndef TDPY_WAITING_H
#define TDPY_WAITING_H

#include "module.h"

typedef struct tdpy_wait {
    PyThreadState *thread;
    bool impatient; /* if set after it has begun, it ends at the first tick */
} tdpy_wait;

/* Releases the GIL. */
void tdpy_wait_begin(tdpy_wait *wait);

/* Takes the GIL again, and raises if `code` is a failure or a signal handler did. */
bool tdpy_wait_end(tdpy_wait *wait, td_code code, const td_error *err);

/* The hook `interrupted` of every client. */
bool tdpy_wait_interrupted(void *unused);

/* `cooperate`, for tensord.aio. */
extern PyMethodDef tdpy_waiting_functions[];

#endif
