/* What a `take` or `drain` removed, and its caller never got. It goes to the client's next call of
 * that method and name, with the same `plain`. */
#ifndef TD_CLIENT_KEPT_H
#define TD_CLIENT_KEPT_H

#include "client/request.h"

typedef struct td_kept td_kept;

/* A place for the answer to this draft. NULL if it names nothing, or memory has run out. */
td_kept *td_kept_for(const td_draft *draft);
void td_kept_free(td_kept *kept);

typedef enum td_kept_order {
    TD_KEEP_FIRST,
    TD_KEEP_LAST,
} td_kept_order;

/* Takes over `kept`, which may be NULL, and one reference to the reply. */
void td_kept_add(td_client *client, td_kept *kept, td_reply *reply, td_kept_order order);

/* Answers the draft from what is kept, if it can, and then sets `found`. */
td_code td_kept_fetch(const td_draft *draft, td_answer answer, bool *found, td_error *err);

/* Fails if there are any that it has not told of before. */
td_code td_kept_report(td_client *client, td_error *err);

void td_kept_free_all(td_client *client);

#endif
