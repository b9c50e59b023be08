#ifndef TD_DAEMON_LOG_H
#define TD_DAEMON_LOG_H

#include "base/macros.h"

/* Writes one line on stderr, from any thread. */
void td_log(const char *format, ...) TD_PRINTF(1);

#endif
