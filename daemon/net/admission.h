/* Who may connect to a daemon that is short of memory or descriptors. Past the ordinary connections
 * there is room for a few *visitors*, which may only look, delete and stop. */
#ifndef TD_DAEMON_ADMISSION_H
#define TD_DAEMON_ADMISSION_H

#include "daemon/net/connection.h"
#include "protocol/methods.h"

#define TD_VISITORS_MAX 4

/* `limit` unless there is room for an ordinary connection with this descriptor. */
td_code td_admission_check(td_server *server, int fd, td_error *err);

static inline bool td_connection_is_visitor(const td_connection *connection)
{
    return !td_list_empty(&connection->visitor_link);
}

void td_visit_begin(td_connection *connection);

/* Harmless for an ordinary connection. */
void td_visit_end(td_connection *connection);

/* Makes a visitor an ordinary connection, if there is room by now. */
td_code td_visitor_promote(td_connection *connection, td_error *err);

bool td_visitor_may_call(const td_method *method);

#endif
