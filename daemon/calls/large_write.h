/* A large write leaves its copying or folding to the pool (store/chores.h). Its response and its
 * connection's later requests wait for that, as do other calls on its entry, but the loop goes on.
 */
#ifndef TD_DAEMON_LARGE_WRITE_H
#define TD_DAEMON_LARGE_WRITE_H

#include "daemon/calls/call.h"

#define TD_LARGE_WRITE_MESSAGE (4 * TD_MIB)

/* As its method's `prepare` and td_commit_for, for a call that is large. The first lets the store
 * keep its parcel, and the second may set `call->chores`. */
td_code td_large_write_prepare(td_call *call, td_error *err);
td_code td_large_write_commit(td_call *call, td_error *err);

/* Once a call that has chores has ended with `code`. They take its message and its workspace. */
void td_large_write_hand_on(td_call *call, td_code code);

/* Has the call wait if its entry has chores, and returns whether it does. */
bool td_large_write_delays(td_call *call);

#endif
