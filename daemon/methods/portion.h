/* What `stats` tells one caller of all that is stored. */
#ifndef TD_DAEMON_PORTION_H
#define TD_DAEMON_PORTION_H

#include "daemon/calls/call.h"

/* Of the names that it may read. `*memory` has the daemon's own too, if those are all. */
td_portion td_call_portion(const td_call *call, size_t *memory);

/* A map of its grants' caps, or of all if it may read everything. */
void td_pack_caps(td_packer *packer, const td_grants *grants, const td_rights *rights);

#endif
