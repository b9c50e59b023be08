/* The conditions that the store's changes signal. A write pays only for the waiters that it wakes.
 */
#ifndef TD_DAEMON_WATCHES_H
#define TD_DAEMON_WATCHES_H

#include "daemon/calls/waiting.h"

/* Until the entry that the first argument names has this td_entry_progress. Its being deleted or
 * rewound ends the wait too, and a level of 0 waits for any change, such as its creation. */
td_code td_wait_for_name(td_call *call, int64_t level, td_error *err);

/* Until an entry that matches changes or, `with_runs`, a run does. */
td_code td_wait_for_pattern(td_call *call, td_str pattern, bool with_runs, td_error *err);

/* Ends all such waits, by the end of the turn. */
void td_watches_wake_patterns(td_server *server);

/* The store's hooks. */
void td_watches_on_touch(void *context, td_str name, bool gone);
void td_watches_on_change(void *context, td_str name, bool is_run, uint64_t serial_before);

/* After every write, so that a `take` gets just the contributions that it waited for. A stopping
 * daemon might not get the response out, and they would then be lost. */
static inline void td_wake_waiters(td_server *server)
{
    if (TD_UNLIKELY(!td_list_empty(&server->signalled)) && !server->stopping) {
        td_conditions_serve(&server->signalled);
    }
}

#endif
