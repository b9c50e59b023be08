/* One request and its response, across restarts of the daemon. */
#ifndef TD_CLIENT_REQUEST_H
#define TD_CLIENT_REQUEST_H

#include "client/draft.h"

/* Where a result goes. Either or both may be NULL. */
typedef struct td_answer {
    td_reply **reply;
    int64_t *number;
} td_answer;

/* Neither of these ends the draft. The first sends it as it is, and the second also minds earlier
 * no-wait writes and pages what is too large. */
td_code td_request(td_draft *draft, td_wait *wait, td_answer answer, td_error *err);
td_code td_request_whole(td_draft *draft, td_wait *wait, td_answer answer, td_error *err);

/* td_request for a draft of the library's own, which it ends. NULL is taken as out of memory. */
td_code td_request_and_end(td_draft *draft, td_wait *wait, td_answer answer, td_error *err);

/* Passes on the code of a flush, and says if it left no-wait writes in doubt. */
td_code td_flush_outcome(td_client *client, td_code code, td_error *err);

#endif
