/* Which values and rows go through shared memory, and putting them there. */
#ifndef TD_CLIENT_SCRATCH_H
#define TD_CLIENT_SCRATCH_H

#include "client/draft.h"

/* Copies the draft's borrowed data to the link's scratch memory, if that pays and can be had. */
td_code td_scratch_stage(td_link *link, const td_draft *draft, td_wait *wait, bool *staged,
                         td_error *err);

#endif
