/* No-wait writes go by name. So a call that renames, deletes or rewinds lets those that other
 * clients have made already go first, or they would bring the name or its rows back. */
#ifndef TD_DAEMON_FEEDS_ORDER_H
#define TD_DAEMON_FEEDS_ORDER_H

#include "daemon/calls/call.h"

/* What becomes of the call if a client that has ended left writes that are held up. */
typedef enum td_if_held_up {
    TD_GO_AHEAD,
    TD_STAY_BEHIND, /* it waits on, or is refused if they wait for a disk that has failed */
} td_if_held_up;

/* Runs `prepare`, or holds the call back for a moment, after which it comes again. */
td_code td_prepare_after_feeds(td_call *call, td_handler *prepare, td_if_held_up if_held_up,
                               td_error *err);

#endif
