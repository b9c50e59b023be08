/* Waking a sleeping process costs several times what a small request does. So after a reply the
 * loop polls for a moment instead of sleeping, for as long as that keeps paying. */
#ifndef TD_DAEMON_SPIN_H
#define TD_DAEMON_SPIN_H

#include <stdbool.h>

typedef struct td_spin {
    bool allowed;
    double until; /* 0 while not spinning */
    unsigned skips_left, backoff;
    struct td_connection *latest; /* that got a reply */
    unsigned streak;              /* of replies to it */
} td_spin;

/* A reply has just left on a local socket. */
void td_spin_on_reply(td_spin *spin, struct td_connection *connection);
void td_spin_on_close(td_spin *spin, const struct td_connection *connection);

/* While spinning: the connection that has had all the recent replies. Else NULL. */
struct td_connection *td_spin_lone_client(const td_spin *spin);

/* Called when there is nothing to do: whether to poll once more before sleeping. */
bool td_spin_continue(td_spin *spin);

#endif
