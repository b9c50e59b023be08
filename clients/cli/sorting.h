/* The order of `ls --order`. */
#ifndef TD_CLI_SORTING_H
#define TD_CLI_SORTING_H

#include "cli/session.h"

/* As for_each with "list" and the command's pattern, in that order and within --limit. */
td_code for_each_sorted(session *self, visitor *visit, void *context, td_error *err);

#endif
