#include "client/feed_state.h"

#include "client/client.h"

bool td_client_takes_definitions(const td_client *client)
{
    return client->features & TD_FEATURE_DEFINE;
}

bool td_client_takes_fields(const td_client *client)
{
    return client->features & TD_FEATURE_FIELDS;
}

void td_client_follow(td_client *client, const td_client *leader)
{
    client->waits_once = true;
    client->is_default = leader->is_default;
    client->autostart = leader->autostart;
    client->reached = leader->reached;
}

/* If nothing is left to confirm or to hear, turns writers away from the ring in the same step. */
static bool stop_writers(td_feed *feed)
{
    td_lock_take(&feed->write_lock);
    const td_ring_header *header = td_feed_header(feed);
    uint64_t tail = header ? header->tail : 0; /* first: the daemon sets `refused` before it */
    bool settled = header && TD_MAX(feed->confirmed, tail) >= feed->head && !header->refused;
    if (settled) {
        feed->fast_max = 0;
    }
    td_lock_give(&feed->write_lock);
    return settled;
}

void td_client_rest(td_client *client)
{
    td_feed *feed = &client->feed;
    if (td_feed_try_enter(feed)) {
        if (!feed->asked && stop_writers(feed)) {
            td_feed_drop_ring(feed);
            td_link_retire(&feed->link);
        }
        td_feed_let_go(feed);
    }
    td_pool_rest(client);
}

size_t td_client_count_undelivered(td_client *client)
{
    td_feed *feed = &client->feed;
    size_t count = 0;
    if (!td_feed_try_enter(feed)) {
        return 0;
    }
    /* A daemon that is only slow reads the rest when the connection closes. */
    bool lost = feed->link.fd < 0 || td_link_hung_up(&feed->link);
    td_feed_state state = td_feed_look(feed);
    uint64_t position = lost                         ? state.confirmed
                        : feed->mode == TD_FEED_SENT ? feed->sent
                                                     : state.head;
    for (; position < state.head; count++) {
        position += td_record_size((const td_record_header *)td_feed_at(feed, position));
    }
    td_feed_let_go(feed);
    return count;
}
