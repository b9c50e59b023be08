/* A lone client's small requests and responses skip the socket while both sides spin. At most one
 * mailbox is open, and the loop closes it before it sleeps. */
#ifndef TD_DAEMON_MAILBOX_H
#define TD_DAEMON_MAILBOX_H

#include "daemon/net/connection.h"

/* Serves a request that is in the open mailbox, and returns whether there was one. With `close`,
 * the mailbox is closed in either case. */
bool td_mailbox_collect(td_server *server, bool close);

/* As responses are about to leave: opens the mailbox if the loop will spin for this connection, and
 * empties the outbox into it if the client is waiting there. */
void td_mailbox_deliver(td_connection *connection);

#endif
