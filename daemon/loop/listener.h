/* Listening sockets, and taking connections from them. */
#ifndef TD_DAEMON_LISTENER_H
#define TD_DAEMON_LISTENER_H

#include "daemon/state.h"

td_code td_listener_open(td_server *server, const td_address *address, td_error *err);

/* For a socket that systemd made, whose file is never ours to remove. */
td_code td_listener_adopt(td_server *server, int fd, td_error *err);

/* `link` is from the server's list of listeners. */
void td_listener_close(td_list *link);

#endif
