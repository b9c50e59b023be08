/* The interpreter that has the Python package. */
#ifndef TD_CLI_PYTHON_H
#define TD_CLI_PYTHON_H

#include <limits.h>

#include "base/error.h"

/* Keeps the current directory off Python's path, where a stray tensord.py would be run. */
#define PYTHON_SAFE_PATH "-P"

/* `python` may point into `own`. `purpose` starts the error's message. */
td_code find_python(const char *purpose, char own[PATH_MAX], const char **python, td_error *err);

#endif
