/* A client that pipelines often sends appends that differ only in their id and their row's bytes.
 * Once the first has been carried out, the others need no parsing or checks of their own, and are
 * applied as one write. Each gets the answer that it would have had alone. */
#ifndef TD_DAEMON_LIKE_APPENDS_H
#define TD_DAEMON_LIKE_APPENDS_H

#include "daemon/calls/call.h"

/* After an `append` that has succeeded. It takes such requests from the inbox, answers them, and
 * returns whether it took any. Unless all can be stored, each is left to be served alone. */
bool td_like_appends_follow(td_call *first, const td_message *message);

#endif
