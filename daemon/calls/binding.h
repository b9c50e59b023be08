/* Which connection has each writer. */
#ifndef TD_DAEMON_BINDING_H
#define TD_DAEMON_BINDING_H

#include "daemon/net/connection.h"
#include "store/writers.h"

/* Closes the connection that had the writer, whose client has evidently given it up. */
td_code td_binding_make(td_binding *binding, td_connection *connection, uint64_t id, td_error *err);
void td_binding_drop(td_binding *binding);

#endif
