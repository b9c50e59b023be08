/* Processes that work for a sync, and end with it even if it is killed. */
#ifndef TD_CLI_SYNC_HELPER_H
#define TD_CLI_SYNC_HELPER_H

#include "client/client.h"

/* A daemon that nobody else knows of. */
typedef struct helper {
    pid_t pid;
    int log;
    td_client *client;
    char address[sizeof(struct sockaddr_un) + 32];
} helper;

/* It serves `data_dir` read-only, or with NULL starts empty and keeps nothing. Stop it even if this
 * fails. */
td_code helper_start(helper *self, const char *data_dir, td_error *err);
void helper_stop(helper *self);

/* Runs a program to its end. If that fails, the error is the last line that it wrote. Otherwise all
 * that it wrote is passed on, if `loud`. */
td_code helper_run(const char *const *argv, bool loud, td_error *err);

#endif
