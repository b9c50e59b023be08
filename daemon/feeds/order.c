#include "daemon/feeds/order.h"

#include "base/clock.h"
#include "daemon/calls/waiting.h"
#include "daemon/feeds/feed.h"

#define PATIENCE_SECONDS 2.0 /* with a feed that is held up, since that may be for good */
#define LOOK_SECONDS 0.001

typedef struct earlier_writes {
    bool remain, can_go_on, are_orphans;
} earlier_writes;

/* Records behind a call that itself waits here do not count, or each could wait for the other. */
static earlier_writes wake_earlier_writes(const td_connection *own, bool starts)
{
    earlier_writes found = {0};
    TD_LIST_FOREACH (link, &own->server->connections) {
        td_connection *other = TD_OWNER(link, td_connection, link);
        td_feed_reader *feed = other != own && !other->finished ? other->feed : NULL;
        if (feed && starts) {
            feed->awaited = td_feed_head(feed);
        }
        if (feed && feed->position < feed->awaited && other->awaits_feeds_until == 0) {
            td_feed_wake(feed);
            found.remain = true;
            found.can_go_on |= td_connection_is_able(other);
            found.are_orphans |= td_connection_is_abandoned(other);
        }
    }
    return found;
}

static td_code refuse_to_overtake(const td_durability *durability, td_error *err)
{
    td_error_set(err, TD_ERR_IO,
                 "a client that has ended left no-wait writes, which wait for the disk and must "
                 "come before this call");
    if (td_durability_is_full(durability)) {
        td_error_append(err, "; make room by deleting or draining");
        td_error_add_text(err, "limit", "disk");
    }
    return TD_ERR_IO;
}

td_code td_prepare_after_feeds(td_call *call, td_handler *prepare, td_if_held_up if_held_up,
                               td_error *err)
{
    td_connection *own = call->connection;
    td_server *server = call->server;
    double now = td_monotonic_time();
    bool starts = own->awaits_feeds_until == 0;
    double until = starts ? now + PATIENCE_SECONDS : own->awaits_feeds_until;
    own->awaits_feeds_until = 0;
    earlier_writes writes =
        server->stopping ? (earlier_writes){0} : wake_earlier_writes(own, starts);
    bool disk_fails =
        server->durability && td_durability_state(server->durability) == TD_DISK_FAILING;
    bool stays_behind = if_held_up == TD_STAY_BEHIND && writes.are_orphans && !call->notification;
    if (stays_behind && disk_fails) {
        return refuse_to_overtake(server->durability, err);
    }
    if (!stays_behind && !writes.can_go_on && !(writes.remain && now < until && !disk_fails)) {
        return prepare(call, err);
    }
    own->awaits_feeds_until = until;
    td_call_hold_back(call, &server->room, LOOK_SECONDS);
    return TD_OK;
}
