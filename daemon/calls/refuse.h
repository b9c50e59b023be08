/* What follows when a message is refused, or a connection can take no more of them. */
#ifndef TD_DAEMON_REFUSE_H
#define TD_DAEMON_REFUSE_H

#include "daemon/net/connection.h"

/* Answers a request with an error, or keeps a notification's for the next flush. */
void td_call_refuse(td_connection *connection, const td_message *message, const td_error *error);

/* Ends its waits and removes its temporary buffers. It closes once its responses have left. */
void td_connection_finish(td_connection *connection);

/* Sends an error, with `id` unless that is NULL, and finishes. */
void td_connection_fail(td_connection *connection, const uint32_t *id, const td_error *error);

#endif
