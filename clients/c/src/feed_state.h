/* What this project's own clients may ask of a client's feed, beyond writing to it. None blocks. */
#ifndef TD_CLIENT_FEED_STATE_H
#define TD_CLIENT_FEED_STATE_H

#include <tensord.h>

/* Whether the daemon that last answered takes a definition as a write's `create`. */
bool td_client_takes_definitions(const td_client *client);

/* Whether it takes TD_RECORD_FIELDS. */
bool td_client_takes_fields(const td_client *client);

/* Makes a new client wait for its daemon, and start it, as `leader` would. But once a wait has run
 * out, all are brief until a daemon answers. */
void td_client_follow(td_client *client, const td_client *leader);

/* Gives back the ring, if all in it is confirmed, and the idle connections. The next call opens
 * what it needs again. Temporary buffers that no-wait writes made go with the ring. */
void td_client_rest(td_client *client);

/* The no-wait writes that no daemon has or will read, so that closing the client loses them. */
size_t td_client_count_undelivered(td_client *client);

#endif
