/* Attrs between MessagePack and the store. */
#ifndef TD_DAEMON_ATTRS_H
#define TD_DAEMON_ATTRS_H

#include "daemon/calls/call.h"

/* `object` is NULL for an absent option. */
td_code td_attrs_read(const msgpack_object *object, const td_limits *limits, td_arena *arena,
                      td_attrs *attrs, td_error *err);
td_code td_call_attrs(td_call *call, const msgpack_object *object, td_attrs *attrs, td_error *err);

/* Before a write whose answer repeats the request and the attrs that are `held` already: once the
 * write has been applied, it is too late to refuse it for want of memory. */
td_code td_call_reserve_answer(td_call *call, td_attrs held, td_error *err);

void td_pack_attrs(td_packer *packer, td_attrs attrs);

#endif
