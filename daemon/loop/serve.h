#ifndef TD_DAEMON_SERVE_H
#define TD_DAEMON_SERVE_H

#include "daemon/net/connection.h"

/* Reads and carries out requests, for a fair share of time. */
void td_connection_serve(td_connection *connection);

#endif
