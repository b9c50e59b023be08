/* The commands. Adding one is a row in commands.c and a function under commands/. */
#ifndef TD_CLI_COMMANDS_H
#define TD_CLI_COMMANDS_H

#include "cli/session.h"

typedef td_code command_function(session *self, td_error *err);

typedef struct command {
    const char *group; /* the heading that starts at this command in the help, if one does */
    const char *name, *usage;
    size_t least, most; /* words */
    option_set options;
    command_function *run;
    const char *summary, *details, *examples;
} command;

extern const command command_table[];
extern const size_t command_count;

/* The error suggests what may have been meant. */
td_code find_command(const char *name, const command **found, td_error *err);

command_function run_ls, run_runs, run_info, run_shape, run_stats, run_values, run_tail, run_reduce,
    run_hist, run_plot, run_create, run_append, run_log, run_accumulate, run_take, run_set, run_rm,
    run_mv, run_in_python, run_start, run_stop, run_call;
command_function run_clients, run_slow, run_ttl;
command_function run_sync, run_backup;
command_function run_drain, run_claim;

command_function run_sample, run_gather, run_priorities, run_cap;

#endif
