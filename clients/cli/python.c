#include "cli/python.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* This program is either in an environment's bin, or in its lib/pythonX.Y/site-packages. */
static bool find_own_python(char python[PATH_MAX])
{
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program)) {
        return false;
    }
    char *packages = strstr(program, "/site-packages/tensord/bin/");
    int length = 0;
    if (packages) {
        *packages = '\0';
        length = snprintf(python, PATH_MAX, "%s/../../bin%s", program, strrchr(program, '/'));
    } else {
        *strrchr(program, '/') = '\0';
        length = snprintf(python, PATH_MAX, "%s/python3", program);
    }
    return length < PATH_MAX && access(python, X_OK) == 0;
}

static td_code check_package(const char *python, const char *name, td_error *err)
{
    char *argv[] = {(char *)python, PYTHON_SAFE_PATH, "-c",
                    "import importlib.util, sys; sys.exit(not importlib.util.find_spec('tensord'))",
                    NULL};
    posix_spawn_file_actions_t quiet;
    posix_spawn_file_actions_init(&quiet);
    posix_spawn_file_actions_addopen(&quiet, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    int status = 0, failure = posix_spawnp(&child, python, &quiet, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&quiet);
    if (failure == 0 && (waitpid(child, &status, 0) < 0 || status == 0)) {
        return TD_OK;
    }
    return td_fail(err, TD_ERR_NOT_FOUND,
                   "%s needs Python 3.11 or later with the tensord package (%.300s: %s). In a "
                   "checkout of tensord, run: pip install \".[files,web]\". To use another "
                   "interpreter, set TENSORD_PYTHON.",
                   name, python, failure ? strerror(failure) : "not installed there");
}

td_code find_python(const char *purpose, char own[PATH_MAX], const char **python, td_error *err)
{
    /* NumPy's threads would spin while it loads, and none of these commands needs them. */
    setenv("OPENBLAS_NUM_THREADS", "1", 0);
    *python = getenv("TENSORD_PYTHON");
    if (!*python || !**python) {
        *python = find_own_python(own) ? own : "python3";
    }
    return check_package(*python, purpose, err);
}
