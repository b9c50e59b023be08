#ifndef TD_DAEMON_TURN_H
#define TD_DAEMON_TURN_H

#include "daemon/server.h"

void td_turn_start(td_server *server);

/* The connection has work that no event on its socket will announce. */
void td_turn_schedule(td_connection *connection);

/* Something has happened to the connection, so the end of this turn looks at it. */
void td_turn_touch(td_connection *connection);

/* The connection can go on only when the journal has. */
void td_turn_await_disk(td_connection *connection);
void td_turn_on_disk_progress(void *context);

#endif
