/* rename and rename_run. No-wait writes go by name, so those that other clients have made already
 * go first, or they would make the old name again. */
#include "base/clock.h"
#include "daemon/feeds/feed.h"
#include "daemon/methods/methods.h"

#define PATIENCE_SECONDS 2.0 /* with a feed that is held up, since that may be for good */

static bool waits_for_feeds(td_call *call)
{
    td_connection *own = call->connection;
    bool starts = own->awaits_feeds_until == 0, waits = false;
    double now = td_monotonic_time();
    own->awaits_feeds_until = starts ? now + PATIENCE_SECONDS : own->awaits_feeds_until;
    TD_LIST_FOREACH (link, &call->server->connections) {
        td_connection *other = TD_OWNER(link, td_connection, link);
        if (other != own && other->feed) {
            other->feed->awaited = starts ? td_feed_head(other->feed) : other->feed->awaited;
            if (other->feed->position < other->feed->awaited) {
                td_feed_wake(other->feed);
                waits |= td_connection_is_able(other) || now < own->awaits_feeds_until;
            }
        }
    }
    if (!waits || call->server->stopping) {
        own->awaits_feeds_until = 0;
        return false;
    }
    td_feeds_go_before(call);
    return true;
}

td_code td_write_rename(td_call *call, td_error *err)
{
    call->is_audited = true;
    return waits_for_feeds(call) ? TD_OK
                                 : td_prepare_rename(&call->change, call->arguments[0].text,
                                                     call->arguments[1].text, err);
}

td_code td_write_rename_run(td_call *call, td_error *err)
{
    call->is_audited = true;
    return waits_for_feeds(call) ? TD_OK
                                 : td_prepare_rename_run(&call->change, call->arguments[0].text,
                                                         call->arguments[1].text, err);
}
