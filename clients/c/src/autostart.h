#ifndef TD_CLIENT_AUTOSTART_H
#define TD_CLIENT_AUTOSTART_H

#include "client/link.h"

/* Starts a daemon and dials it. On the default socket, another client may start it first. */
td_code td_autostart(td_link *link, td_wait *wait, td_error *err);

#endif
