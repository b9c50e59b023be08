/* Whose turn it is at a buffer: what makes writers, consumers and samplers wait. */
#ifndef TD_DAEMON_FLOW_H
#define TD_DAEMON_FLOW_H

#include "daemon/calls/call.h"

/* Finds the entry of a `drain` or `claim`. With a `least` above 0 the call may be left waiting
 * instead, until it is first in line and `available` gives that many. */
td_code td_consume_in_turn(td_call *call, unsigned kinds, int64_t least,
                           int64_t (*available)(const td_entry *), td_entry **entry, td_error *err);

#endif
