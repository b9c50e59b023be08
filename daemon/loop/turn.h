#ifndef TD_DAEMON_TURN_H
#define TD_DAEMON_TURN_H

#include "daemon/state.h"

void td_turn_start(td_server *server);

#endif
