/* Starts the daemon as a process that has nothing to do with its starter. */
#ifndef TD_CLIENT_SPAWN_H
#define TD_CLIENT_SPAWN_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Runs `preferred` (which may be NULL), else the tensord beside this program or library, else the
 * one on PATH. It has a session of its own, is not this process's child, inherits no descriptor or
 * signal state, and appends its output to `log`. */
td_code td_spawn_daemon(const char *preferred, char *const *arguments, const char *log, pid_t *pid,
                        td_error *err);

/* The program that the above would run: a path in `found`, or else a name to look up on PATH. */
const char *td_find_daemon(const char *preferred, char found[PATH_MAX]);

bool td_process_runs(pid_t pid);

#endif
