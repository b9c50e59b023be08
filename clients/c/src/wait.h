/* Every way in which a call blocks, so that each can be interrupted. */
#ifndef TD_CLIENT_WAIT_H
#define TD_CLIENT_WAIT_H

#include "client/raw.h"

#define TD_TICK_SECONDS 0.1

/* Lives for one call of the library. */
typedef struct td_wait {
    td_client *client;
    unsigned forks;  /* the client's count when the call began */
    bool brief;      /* TD_WAIT_BRIEFLY */
    bool holds_feed; /* so the hook, which may use the client, is put off for a tick */
    double next_tick;
    double lost_at; /* when the daemon went, or 0 */
} td_wait;

td_wait td_wait_start(td_client *client, td_patience patience);

/* These fail if the client is closed (TD_ERR_CONNECTION), if its hook says so (TD_ERR_INTERRUPTED),
 * or if a brief wait has gone on too long (TD_WOULD_WAIT). */

/* For a wait that began at `since`, after each slice of at most a tick. */
td_code td_wait_check(td_wait *wait, double since, bool signalled, td_error *err);
td_code td_wait_sleep(td_wait *wait, double since, double seconds, td_error *err);

/* Until poll reports anything. After `limit` seconds, fails with TD_ERR_CONNECTION. */
td_code td_wait_ready(td_wait *wait, int fd, short events, double limit, td_error *err);

/* Fails a brief wait that began at `since`. The next ones are then refused for some time, so that a
 * daemon that is stuck costs its writers only a small share of theirs. */
td_code td_wait_give_up(td_wait *wait, double since, td_error *err);

/* Fails a brief wait during that time. */
td_code td_wait_permit(td_wait *wait, td_error *err);

#endif
