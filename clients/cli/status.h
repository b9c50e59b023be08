/* How a command fails, or is told to end. */
#ifndef TD_CLI_STATUS_H
#define TD_CLI_STATUS_H

#include <stdbool.h>

#include "base/error.h"

/* A mistake on the command line, as opposed to a refusal by the daemon. */
#define TD_ERR_USAGE ((td_code)102)

enum {
    EXIT_REFUSED = 1,
    EXIT_USAGE = 2,
    EXIT_NO_DAEMON = 3,
};

/* Ends the program after a step that failed for lack of memory. */
void check_memory(bool sufficed);

/* Passes on the result of an allocation, and ends the program if there is none. */
void *checked(void *memory) __attribute__((returns_nonnull));

/* One line on standard error. The arguments may be users' text. */
void complain(const char *format, ...) TD_PRINTF(1);

/* From now on, Ctrl-C and SIGTERM only make should_stop true. */
void catch_stop_signals(void);

/* Whether one of those has come, or nobody reads standard output any more. */
bool should_stop(void);

#endif
