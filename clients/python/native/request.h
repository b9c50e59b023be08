/* Requests, from Python's arguments to Python's result. */
#ifndef TDPY_REQUEST_H
#define TDPY_REQUEST_H

#include "connection.h"
#include "pack.h"
#include "results.h"

/* Any method, with a tuple of arguments and a dict of options that nothing else can change. */
PyObject *tdpy_request(tdpy_connection *connection, const char *method, PyObject *arguments,
                       PyObject *options, bool wait);

/* The same in steps: start, pack the params, and end in one of three ways. */
bool tdpy_request_start(tdpy_packer *packer, tdpy_connection *connection, const char *method,
                        size_t param_count);
PyObject *tdpy_request_call(tdpy_packer *packer, td_result_form form);
PyObject *tdpy_request_post(tdpy_packer *packer, td_patience patience); /* gives None */
PyObject *tdpy_request_cancel(tdpy_packer *packer);                     /* gives NULL */

#endif
