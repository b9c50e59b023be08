/* While the daemon spins for this link's next request, a small one and its response pass through
 * shared memory. They are the same messages as on the socket, and either may still take that way.
 */
#ifndef TD_CLIENT_MAILBOX_H
#define TD_CLIENT_MAILBOX_H

#include "client/link.h"

/* Before each request: gives a link that has proved busy its mailbox. */
td_code td_mailbox_prepare(td_link *link, td_wait *wait, td_error *err);

/* Returns whether the request has gone. If so, the response is in the inbox or will come on the
 * socket, and td_link_receive follows in either case. */
bool td_mailbox_send(td_link *link, const struct iovec *pieces, size_t count);

/* Whether the daemon has yet to collect the last request. */
bool td_mailbox_holds_request(const td_link *link);

#endif
