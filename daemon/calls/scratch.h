/* Data that a request has left in its connection's scratch memory, trays or parcel. */
#ifndef TD_DAEMON_SCRATCH_H
#define TD_DAEMON_SCRATCH_H

#include "daemon/calls/call.h"

/* An unpacker's find_data for the value of a collective, whose context is the connection. */
td_code td_scratch_find(void *context, const msgpack_object_ext *ext, td_str *data, td_error *err);

/* Turns each ext in the params of a write into the bin that it stands for. */
td_code td_scratch_resolve(td_call *call, msgpack_object_array params, td_error *err);

#endif
