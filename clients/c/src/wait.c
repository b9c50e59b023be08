#include "client/wait.h"

#include <errno.h>
#include <math.h>
#include <poll.h>

#include "base/clock.h"
#include "client/client.h"
#include "client/probe.h"

#define BRIEF_SECONDS 2.0
#define SLICES_PER_DEADLINE 4
#define LONGEST_PROBE_GAP 1.0
#define SHORTEST_PEER_SECONDS 0.001
#define YIELD_SECONDS 0.001
#define GRACE_NANOSECONDS 150000

/* A pause is interrupted at once, so it needs no ticks, of which many calls would make too many. */
#define LONGEST_PAUSE_SECONDS 5.0

static _Thread_local td_pause *pause_call;

void td_cooperate(td_pause *pause)
{
    pause_call = pause;
}

bool td_wait_cooperates(void)
{
    return pause_call != NULL;
}

static td_code fail_interrupted(td_error *err)
{
    return td_fail(err, TD_ERR_INTERRUPTED, "interrupted");
}

td_wait td_wait_start(td_client *client, td_patience patience)
{
    return (td_wait){.client = client,
                     .forks = client->forks,
                     .brief = patience != TD_WAIT || client->gave_up,
                     .feed_answers = client->feed_answers};
}

td_code td_outcome_unknown(td_error *err)
{
    td_error_add_text(err, "outcome", "unknown");
    return td_error_append(err, ", so the outcome is unknown");
}

static td_code fail_not_ready(const td_wait *wait, td_error *err)
{
    return td_fail(err, TD_WOULD_WAIT,
                   "the daemon at %s is away or is not taking writes, as on a full disk",
                   wait->client->address.text);
}

static const td_awaited listener = {.fd = -1, .listener = true}, another_thread = {.fd = -1};

static td_code give_up(td_wait *wait, double since, td_awaited awaited, td_error *err)
{
    td_stall_begin(wait->client, awaited, td_monotonic_time() - since);
    return fail_not_ready(wait, err);
}

td_code td_wait_give_up(td_wait *wait, double since, td_error *err)
{
    return give_up(wait, since, listener, err);
}

td_code td_wait_permit(td_wait *wait, td_error *err)
{
    return wait->brief && td_stall_lasts(wait->client) ? fail_not_ready(wait, err) : TD_OK;
}

static double probe_gap(const td_client *client)
{
    return TD_MIN(client->deadline / SLICES_PER_DEADLINE, LONGEST_PROBE_GAP);
}

/* Time in which this process did not run, as after Ctrl-Z, is not the daemon's silence. */
static void count_silence(td_wait *wait, double since, double now)
{
    unsigned feed_answers = wait->client->feed_answers;
    if (feed_answers != wait->feed_answers) { /* which another thread may have been waiting for */
        wait->feed_answers = feed_answers;
        wait->silence = 0;
    } else {
        double from = wait->counted_to != 0 ? wait->counted_to : since;
        wait->silence += TD_MIN(now - from, 2 * TD_TICK_SECONDS);
    }
    wait->counted_to = now;
}

static td_code check(td_wait *wait, double since, bool signalled, td_awaited awaited, td_error *err)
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
            return fail_interrupted(err);
        }
    }
    TD_TRY(td_client_check_open(client, err));
    count_silence(wait, since, now);
    if (wait->brief) {
        bool too_long = wait->silence >= TD_MIN(client->deadline, BRIEF_SECONDS);
        return too_long ? give_up(wait, since, awaited, err) : TD_OK;
    }
    if (wait->silence < client->deadline + (wait->open_ended ? probe_gap(client) : 0)) {
        return TD_OK;
    }
    wait->expired = true;
    client->gave_up = client->waits_once;
    td_error_set(err, TD_ERR_CONNECTION,
                 "the daemon at %s did not answer within the deadline of %g seconds",
                 client->address.text, client->deadline);
    td_error_add_number(err, "silent", 1);
    return TD_ERR_CONNECTION;
}

td_code td_wait_check(td_wait *wait, double since, td_error *err)
{
    return check(wait, since, false, another_thread, err);
}

static td_code sleep_slice(td_wait *wait, double since, double seconds, td_awaited awaited,
                           td_error *err)
{
    seconds = TD_MIN(seconds, TD_TICK_SECONDS);
    if (pause_call) {
        return pause_call(NULL, 0, seconds, false) ? check(wait, since, false, awaited, err)
                                                   : fail_interrupted(err);
    }
    struct timespec pause = {.tv_nsec = (long)(seconds * 1e9)};
    return check(wait, since, nanosleep(&pause, NULL) != 0, awaited, err);
}

td_code td_wait_sleep(td_wait *wait, double since, double seconds, td_error *err)
{
    return sleep_slice(wait, since, seconds, listener, err);
}

td_code td_wait_for_peer(td_wait *wait, double since, td_error *err)
{
    double seconds = TD_MAX((td_monotonic_time() - since) / 4, SHORTEST_PEER_SECONDS);
    return sleep_slice(wait, since, seconds, another_thread, err);
}

td_code td_wait_yield(td_wait *wait, td_error *err)
{
    if (pause_call && td_monotonic_time() >= wait->next_yield) {
        TD_TRY(pause_call(NULL, 0, 0, false) ? TD_OK : fail_interrupted(err));
        wait->next_yield = td_monotonic_time() + YIELD_SECONDS;
    }
    return TD_OK;
}

/* It succeeds without a check if the first of `watched` is ready. */
static td_code poll_slice(td_wait *wait, double since, struct pollfd *watched, size_t count,
                          double most, td_error *err)
{
    double seconds = TD_MIN(wait->client->deadline / SLICES_PER_DEADLINE, most);
    if (pause_call) {
        TD_TRY(pause_call(watched, count, seconds, wait->for_others) ? TD_OK
                                                                     : fail_interrupted(err));
        seconds = 0;
    }
    int ready = poll(watched, count, (int)ceil(seconds * 1000));
    if (ready < 0 && errno != EINTR) {
        return td_fail(err, TD_ERR_CONNECTION, "%s", strerror(errno));
    }
    td_awaited awaited = {.fd = watched->fd, .events = watched->events};
    return watched->revents ? TD_OK : check(wait, since, ready < 0, awaited, err);
}

td_code td_wait_slice(td_wait *wait, double since, int fd, td_error *err)
{
    return poll_slice(wait, since, &(struct pollfd){.fd = fd, .events = POLLIN}, 1, TD_TICK_SECONDS,
                      err);
}

/* A local daemon most often answers in less time than it takes to pause and go on. */
static bool is_ready_soon(const td_wait *wait, struct pollfd wanted)
{
    return !wait->client->address.tcp && !wait->for_others &&
           ppoll(&wanted, 1, &(struct timespec){.tv_nsec = GRACE_NANOSECONDS}, NULL) > 0;
}

static td_code await_ready(td_wait *wait, struct pollfd wanted, double limit, td_probe *probe,
                           td_error *err)
{
    bool probes = wait->open_ended && isfinite(wait->client->deadline);
    bool ticks = !pause_call || wait->brief || isfinite(wait->client->deadline);
    double most = ticks ? TD_TICK_SECONDS : LONGEST_PAUSE_SECONDS;
    double since = td_monotonic_time(), probed_at = since;
    for (;;) {
        struct pollfd watched[] = {wanted, td_probe_watch(probe)};
        TD_TRY(poll_slice(wait, since, watched, probe->fd >= 0 ? 2 : 1, most, err));
        if (watched[0].revents) {
            return TD_OK;
        }
        double now = td_monotonic_time();
        if (watched[1].revents && td_probe_advance(probe)) {
            td_wait_heard(wait);
            wait->counted_to = probed_at = now;
        }
        if (probes && probe->fd < 0 && now - probed_at >= probe_gap(wait->client)) {
            td_probe_start(probe, &wait->client->address, wanted.fd);
            probed_at = now;
        }
        if (now - since > limit) {
            return td_fail(err, TD_ERR_CONNECTION, "%s", strerror(ETIMEDOUT));
        }
    }
}

td_code td_wait_ready(td_wait *wait, int fd, short events, double limit, td_error *err)
{
    struct pollfd wanted = {fd, events, 0};
    if (pause_call && is_ready_soon(wait, wanted)) {
        return TD_OK;
    }
    td_probe probe = {.fd = -1};
    td_code code = await_ready(wait, wanted, limit, &probe, err);
    td_probe_end(&probe);
    return code;
}
