#ifndef TD_DAEMON_REPORTS_H
#define TD_DAEMON_REPORTS_H

#include "daemon/calls/call.h"

#define TD_CALL_FIGURES_KEYS 2

/* The latency of each method and the refusals by cause, as that many members of a map. */
void td_pack_call_figures(td_packer *packer, td_server *server);

#endif
