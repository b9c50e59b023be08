#include "client/wait.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "client/client.h"

#define BRIEF_SECONDS 2.0
#define REST_PER_SECOND_WASTED 10

td_wait td_wait_start(td_client *client, td_patience patience)
{
    return (td_wait){.client = client, .forks = client->forks, .brief = patience != TD_WAIT};
}

static td_code fail_not_ready(const td_wait *wait, td_error *err)
{
    return td_fail(err, TD_WOULD_WAIT, "the daemon at %s is away or is not taking writes",
                   wait->client->address.text);
}

td_code td_wait_give_up(td_wait *wait, double since, td_error *err)
{
    double now = td_monotonic_time();
    wait->client->rest_until = now + REST_PER_SECOND_WASTED * (now - since);
    return fail_not_ready(wait, err);
}

td_code td_wait_permit(td_wait *wait, td_error *err)
{
    bool resting = wait->brief && td_monotonic_time() < wait->client->rest_until;
    return resting ? fail_not_ready(wait, err) : TD_OK;
}

td_code td_wait_check(td_wait *wait, double since, bool signalled, td_error *err)
{
    td_client *client = wait->client;
    double now = td_monotonic_time();
    if (wait->next_tick == 0) {
        wait->next_tick = since + TD_TICK_SECONDS;
    }
    if (client->interrupted && (now >= wait->next_tick || (signalled && !wait->holds_feed))) {
        wait->next_tick = now + TD_TICK_SECONDS;
        /* In a child that the hook forked, the call belongs to the parent. */
        if (client->interrupted(client->context) || client->forks != wait->forks) {
            return td_fail(err, TD_ERR_INTERRUPTED, "interrupted");
        }
    }
    TD_TRY(td_client_check_open(client, err));
    return wait->brief && now - since > BRIEF_SECONDS ? td_wait_give_up(wait, since, err) : TD_OK;
}

td_code td_wait_sleep(td_wait *wait, double since, double seconds, td_error *err)
{
    struct timespec pause = {.tv_nsec = (long)(TD_MIN(seconds, TD_TICK_SECONDS) * 1e9)};
    return td_wait_check(wait, since, nanosleep(&pause, NULL) != 0, err);
}

td_code td_wait_ready(td_wait *wait, int fd, short events, double limit, td_error *err)
{
    for (double since = td_monotonic_time();;) {
        struct pollfd watched = {.fd = fd, .events = events};
        int ready = poll(&watched, 1, (int)(TD_TICK_SECONDS * 1000));
        if (ready > 0) {
            return TD_OK;
        }
        if (ready < 0 && errno != EINTR) {
            return td_fail(err, TD_ERR_CONNECTION, "%s", strerror(errno));
        }
        TD_TRY(td_wait_check(wait, since, ready < 0, err));
        if (td_monotonic_time() - since > limit) {
            return td_fail(err, TD_ERR_CONNECTION, "%s", strerror(ETIMEDOUT));
        }
    }
}
