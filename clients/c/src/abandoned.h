/* A request that was sent whole, and whose caller stopped waiting: after Ctrl-C, at the deadline,
 * or because it was a no-wait write. The daemon may still carry it out. So its link is set aside, a
 * wait is withdrawn, and every later call first collects the answer. That keeps a write in its
 * place, and saves what a `take` or `drain` removed (client/kept.h). */
#ifndef TD_CLIENT_ABANDONED_H
#define TD_CLIENT_ABANDONED_H

#include "client/client.h"
#include "client/draft.h"

/* Who wants the answer. */
typedef enum td_interest {
    TD_FOR_ORDER = 1,   /* nobody, but later calls must come after it */
    TD_FOR_FLUSH = 2,   /* it was a no-wait write, so its refusal is to be reported */
    TD_FOR_KEEPING = 4, /* it was a `take` or `drain` */
} td_interest;

/* Takes over a link that is owed the answer to the request `id`, and will return it to `pool`. If
 * it cannot, it returns false. Never blocks. */
bool td_abandon(td_link *link, td_pool pool, const td_draft *draft, uint32_t id, bool nowait);

/* Waits for the answers that have any of these interests. */
td_code td_abandoned_await_some(td_wait *wait, unsigned interests, td_error *err);

static inline td_code td_abandoned_await(td_wait *wait, td_error *err)
{
    return TD_UNLIKELY(wait->client->abandoned_count > 0) ? td_abandoned_await_some(wait, ~0U, err)
                                                          : TD_OK;
}

/* Leaves an unanswered `take` or `drain` with TD_FOR_ORDER. Its answer is still kept. */
void td_abandoned_lose_interest(td_client *client);

/* For a client that is closed. */
void td_abandoned_drop(td_client *client);

#endif
