#include "client/stall.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/client.h"
#include "client/probe.h"

/* With nothing to watch, a writer tries again at a pace that costs it a small share of its time. */
#define REST_PER_SECOND_WASTED 10

void td_stall_end_locked(td_stall *stall)
{
    if (stall->begun && stall->awaited.fd >= 0) {
        close(stall->awaited.fd);
    }
    stall->begun = false;
}

void td_stall_end(td_client *client)
{
    if (client->stall.begun) {
        td_lock_take(&client->lock);
        td_stall_end_locked(&client->stall);
        td_lock_give(&client->lock);
    }
}

void td_stall_begin(td_client *client, td_awaited awaited, double wasted)
{
    td_stall *stall = &client->stall;
    td_lock_take(&client->lock);
    if (!stall->begun || stall->awaited.fd < 0) { /* a socket tells best when it is over */
        stall->awaited = awaited;
        stall->awaited.fd = awaited.fd >= 0 ? fcntl(awaited.fd, F_DUPFD_CLOEXEC, 0) : -1;
        stall->until = td_monotonic_time() + REST_PER_SECOND_WASTED * wasted;
        stall->begun = true;
    }
    td_lock_give(&client->lock);
}

static bool listens(const td_address *address)
{
    td_probe probe;
    td_probe_start(&probe, address, -1);
    bool connected = probe.fd >= 0;
    td_probe_end(&probe);
    return connected;
}

static bool is_over(const td_stall *stall, const td_address *address)
{
    const td_awaited *awaited = &stall->awaited;
    if (awaited->fd >= 0) {
        return poll(&(struct pollfd){.fd = awaited->fd, .events = awaited->events}, 1, 0) > 0;
    }
    return td_monotonic_time() >= stall->until ||
           (awaited->listener && !address->tcp && listens(address));
}

bool td_stall_lasts(td_client *client)
{
    td_stall *stall = &client->stall;
    if (!stall->begun) {
        return false;
    }
    td_lock_take(&client->lock);
    if (stall->begun && is_over(stall, &client->address)) {
        td_stall_end_locked(stall);
    }
    bool lasts = stall->begun;
    td_lock_give(&client->lock);
    return lasts;
}
