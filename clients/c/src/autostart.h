#ifndef TD_CLIENT_AUTOSTART_H
#define TD_CLIENT_AUTOSTART_H

#include "client/link.h"

/* Starts a daemon on the default socket, unless another client does so first, and dials it. */
td_code td_autostart(td_link *link, td_wait *wait, td_error *err);

#endif
