/* Counts of refusals by cause: the limit that was met, or else the error's code. */
#ifndef TD_DAEMON_REFUSALS_H
#define TD_DAEMON_REFUSALS_H

#include "daemon/state.h"
#include "protocol/pack.h"

void td_refusal_count(td_server *server, const td_error *refusal);

/* As a map. */
void td_refusals_pack(td_packer *packer, const td_server *server);

#endif
