#ifndef TD_CLIENT_DIAL_H
#define TD_CLIENT_DIAL_H

#include "client/link.h"

/* One try at connecting a closed link and saying hello. If a local socket cannot be connected,
 * `cause` is the system's reason; otherwise it is 0. */
td_code td_dial(td_link *link, td_wait *wait, int *cause, td_error *err);

#endif
