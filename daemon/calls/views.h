/* The pinned views of all connections. Any connection may read one or end it by its number. */
#ifndef TD_DAEMON_VIEWS_H
#define TD_DAEMON_VIEWS_H

#include "daemon/net/connection.h"

/* It ends with the connection at the latest. */
td_code td_views_add(td_connection *connection, td_entry *entry, td_pinned **view, td_error *err);

/* NULL if it has ended. */
td_pinned *td_views_find(td_server *server, int64_t number);

/* For a call that lacks memory: views give up what they keep of it. Returns whether any is coming
 * free. */
bool td_views_make_room(td_server *server);

#endif
