/* A large run is freed a step in each turn (store/delete_run.h). So that it still goes at one
 * instant, the response waits for the last step, and so does each call that could see the run. */
#ifndef TD_DAEMON_DELETING_H
#define TD_DAEMON_DELETING_H

#include "daemon/calls/call.h"

/* As td_prepare_delete_run. Once the change is committed, td_deleting_go_on must follow. */
td_code td_deleting_prepare(td_server *server, td_change *change, td_str run, td_error *err);

/* Takes any steps that are left. `deleter`, if not NULL, gets no response until then. */
void td_deleting_go_on(td_server *server, td_connection *deleter);

/* At a stop: takes them all now. */
void td_deleting_finish(td_server *server);

/* While `server->is_deleting`: has the call wait if it must, and returns whether it does. */
bool td_deleting_delays(td_call *call);

#endif
