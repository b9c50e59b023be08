/* Takes back what stalled clients hold. It runs only while some connection is suspect. */
#ifndef TD_DAEMON_SWEEP_H
#define TD_DAEMON_SWEEP_H

#include "daemon/net/admission.h"

#define TD_SWEEP_LEAST_HELD (256 * TD_KIB)

static inline bool td_sweep_is_needed_for(td_connection *connection)
{
    return !connection->trusted || connection->inbox.bytes.capacity >= TD_SWEEP_LEAST_HELD ||
           td_outbox_size(&connection->outbox) || td_connection_is_visitor(connection);
}

void td_sweep_start(td_server *server);

#endif
