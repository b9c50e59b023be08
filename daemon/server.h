/* The daemon's life. */
#ifndef TD_DAEMON_SERVER_H
#define TD_DAEMON_SERVER_H

#include "daemon/state.h"

/* Makes an empty server. td_server_close follows, whether or not this succeeds. */
td_code td_server_open(td_server *server, const td_config *config, td_error *err);

/* Takes the addresses. Clients that connect wait until td_server_run has read the journal. */
td_code td_server_listen(td_server *server, td_error *err);

/* Reads the journal, if there is one, and from then on keeps it. */
td_code td_server_recover(td_server *server, td_error *err);

/* Recovers, and serves until td_server_stop. */
td_code td_server_run(td_server *server, td_error *err);

/* Fails if the journal's last writes did. */
td_code td_server_close(td_server *server, td_error *err);

#endif
