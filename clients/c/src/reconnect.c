/* When a missing daemon is started, when it is waited for, and when it is an error. */
#include <errno.h>

#include "base/clock.h"
#include "client/autostart.h"
#include "client/client.h"
#include "client/dial.h"

#define FIRST_PAUSE_SECONDS 0.002

/* A connection that lasted this long ends an outage, and the next loss has `retry` seconds again.
 * One that lasted less does not, or a request that kills each daemon would be sent for ever. */
#define SETTLED_SECONDS 1.0

static td_code check_patience(td_wait *wait, double since, td_error *err)
{
    td_client *client = wait->client;
    TD_TRY(td_client_check_open(client, err));
    double now = td_monotonic_time();
    if (wait->lost_at == 0) {
        wait->lost_at = now;
    }
    if (wait->brief) {
        return td_wait_give_up(wait, since, err);
    }
    if (now - wait->lost_at >= client->retry) {
        client->gave_up = client->waits_once;
        return td_fail(err, TD_ERR_CONNECTION,
                       "lost the daemon at %s, and it did not come back in %g seconds: %s",
                       client->address.text, client->retry, err->message);
    }
    return TD_OK;
}

td_code td_link_lost(td_link *link, td_wait *wait, td_error *err)
{
    td_link_close(link);
    double now = td_monotonic_time();
    if (wait->lost_at == 0 || now - link->connected_at > SETTLED_SECONDS) {
        wait->lost_at = now; /* one try is due, even if `retry` is 0 */
        return td_client_check_open(link->client, err);
    }
    TD_TRY(check_patience(wait, now, err));
    return td_wait_sleep(wait, now, FIRST_PAUSE_SECONDS, err);
}

/* A clean stop removes the socket, and is meant to last. A crash leaves it stale. */
static bool should_start(const td_client *client, int cause)
{
    return client->autostart && !client->shut_down &&
           (cause == ECONNREFUSED || (cause == ENOENT && !client->reached));
}

static td_code fail_unreached(const td_client *client, int cause, td_error *err)
{
    TD_TRY(td_client_check_open(client, err));
    if (cause == EACCES) {
        return td_fail(err, TD_ERR_CONNECTION,
                       "this user may not connect to %s: %s; join the socket's group, or set "
                       "TENSORD_ADDRESS",
                       client->address.text, err->message);
    }
    return td_fail(err, TD_ERR_CONNECTION,
                   "no daemon answers at %s: %s; start one, or set TENSORD_ADDRESS",
                   client->address.text, err->message);
}

td_code td_link_connect(td_link *link, td_wait *wait, td_error *err)
{
    td_client *client = link->client;
    TD_TRY(td_client_check_open(client, err));
    TD_TRY(td_wait_permit(wait, err));
    double since = td_monotonic_time(), pause = FIRST_PAUSE_SECONDS;
    for (;;) {
        int cause = 0;
        td_code code = td_dial(link, wait, &cause, err);
        if (td_is_loss(code, wait) && should_start(client, cause)) {
            code = td_autostart(link, wait, err);
            if (code != TD_OK && client->waits_once) { /* or each write would start another */
                client->gave_up = true;
                td_wait_give_up(wait, since, &(td_error){0});
            }
            return code;
        }
        if (!td_is_loss(code, wait)) {
            return code;
        }
        /* A daemon that hung up on hello is going, and another can be started next. */
        if (!client->reached && !(cause == 0 && client->autostart)) {
            return fail_unreached(client, cause, err);
        }
        TD_TRY(check_patience(wait, since, err));
        TD_TRY(td_wait_sleep(wait, since, pause, err));
        pause = TD_MIN(2 * pause, TD_TICK_SECONDS);
    }
}
