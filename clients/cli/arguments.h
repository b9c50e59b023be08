/* The command line, read and checked. */
#ifndef TD_CLI_ARGUMENTS_H
#define TD_CLI_ARGUMENTS_H

#include "cli/options.h"

typedef struct arguments {
    const struct command *command; /* NULL only with --help or --version */
    char **words;                  /* what follows the command, but for options; then NULL */
    size_t count;
    json_object *options[OPTION_COUNT]; /* NULL where not given */
} arguments;

/* Options may stand anywhere, and a negative number is not one. A command that Python runs keeps
 * its own options among its words. Free `parsed` whether or not this succeeds. */
td_code parse_arguments(int argc, char **argv, arguments *parsed, td_error *err);
void arguments_free(arguments *parsed);

#endif
