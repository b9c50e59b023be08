/* Asks whether a daemon is alive, and never blocks. It takes a connection of its own, because a
 * query holds up all that follows it on the same one. */
#ifndef TD_CLIENT_PROBE_H
#define TD_CLIENT_PROBE_H

#include <poll.h>

#include "protocol/places.h"

typedef struct td_probe {
    int fd; /* -1 unless it is under way */
    bool asked;
} td_probe;

/* Over TCP it goes where the socket `beside` does, which spares it a name's look-up. */
void td_probe_start(td_probe *probe, const td_address *address, int beside);

static inline struct pollfd td_probe_watch(const td_probe *probe)
{
    return (struct pollfd){.fd = probe->fd, .events = probe->asked ? POLLIN : POLLOUT};
}

/* Once poll has reported that. Returns whether the daemon has answered. */
bool td_probe_advance(td_probe *probe);

void td_probe_end(td_probe *probe);

#endif
