/* SIGTERM and SIGINT stop the daemon, and SIGHUP has it read its grants and certificate again. */
#ifndef TD_DAEMON_SIGNALS_H
#define TD_DAEMON_SIGNALS_H

#include "daemon/state.h"

/* Call it before any socket exists, so that whoever sees one can stop the daemon cleanly. */
td_code td_signals_watch(td_server *server, td_error *err);

#endif
