/* Once a brief wait has been given up, the next ones fail at once, until what it waited for has
 * come. So a stuck daemon holds its writers up once, and they go on as soon as it does. */
#ifndef TD_CLIENT_STALL_H
#define TD_CLIENT_STALL_H

#include <stdatomic.h>

#include "client/raw.h"

typedef struct td_awaited {
    int fd; /* -1 if it was no socket */
    short events;
    bool listener; /* it was for the daemon to listen */
} td_awaited;

/* Under the client's lock. */
typedef struct td_stall {
    atomic_bool begun;
    td_awaited awaited; /* with a descriptor of its own, which outlasts the link's */
    double until;       /* where there is no socket to watch */
} td_stall;

/* None of these blocks. `wasted` is how many seconds the wait took. */
void td_stall_begin(td_client *client, td_awaited awaited, double wasted);
bool td_stall_lasts(td_client *client);
void td_stall_end(td_client *client);
void td_stall_end_locked(td_stall *stall);

#endif
