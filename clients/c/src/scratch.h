/* Which values and rows go through shared memory, and putting them there. */
#ifndef TD_CLIENT_SCRATCH_H
#define TD_CLIENT_SCRATCH_H

#include "client/draft.h"

/* Copies the draft's borrowed data to the link's scratch memory or one of its trays, if that pays
 * and can be had. */
td_code td_scratch_stage(td_link *link, const td_draft *draft, td_wait *wait, td_staging *staging,
                         td_error *err);

#endif
