/* Which writes send their data in a parcel, and putting it there. */
#ifndef TD_CLIENT_PARCEL_H
#define TD_CLIENT_PARCEL_H

#include "client/draft.h"

/* Copies the draft's borrowed data to a new parcel, if that pays and can be had. */
td_code td_parcel_stage(td_link *link, const td_draft *draft, td_wait *wait, bool *staged,
                        td_error *err);

/* Once the link's request has been answered. */
void td_parcel_close(td_link *link);

#endif
