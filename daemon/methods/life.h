/* A run's status, error, origin and resumes, to and from the wire. */
#ifndef TD_DAEMON_LIFE_H
#define TD_DAEMON_LIFE_H

#include "daemon/calls/call.h"
#include "store/life.h"

#define TD_RUN_LIFE_KEYS 4

/* As that many members of a map. */
void td_pack_run_life(td_packer *packer, const td_run_life *life);

/* From the options of the same names. */
td_code td_call_report(td_call *call, td_run_report *report, td_error *err);

#endif
