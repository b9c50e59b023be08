#ifndef TD_CLI_HELP_H
#define TD_CLI_HELP_H

#include "cli/commands.h"

/* With no command, the overview. */
void print_help(const command *topic);

#endif
