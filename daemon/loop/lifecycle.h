/* A connection from its opening to its close. */
#ifndef TD_DAEMON_LIFECYCLE_H
#define TD_DAEMON_LIFECYCLE_H

#include "daemon/net/connection.h"

/* On success the connection owns `fd`. */
td_code td_connection_open(td_server *server, int fd, const td_address *at, bool visitor,
                           td_error *err);

/* After the journal's write: sends what may leave, and decides what to wait for next. */
void td_connection_settle(td_connection *connection);

/* When the daemon stops: sends what it can without blocking, and returns whether that was all. */
bool td_connection_send_last(td_connection *connection);

/* At once, whatever is unsent. */
void td_connection_close(td_connection *connection);

/* Closes a visitor's connection, unless there is room for it by now. */
void td_connection_dismiss(td_connection *connection);

#endif
