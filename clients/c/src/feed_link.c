/* What a feed says to the daemon. */
#include "base/random.h"
#include "client/client.h"
#include "client/feed.h"
#include "client/outdated.h"

/* More than a `feed` notification adds to its records. */
#define FEED_OVERHEAD 32

static void set_ring(td_feed *feed, td_memfd ring)
{
    td_lock_take(&feed->write_lock);
    td_memfd old = feed->ring;
    feed->fast_max = 0;
    feed->ring = ring;
    feed->head = feed->confirmed = 0;
    td_lock_give(&feed->write_lock);
    td_memfd_free(&old);
}

void td_feed_drop_ring(td_feed *feed)
{
    set_ring(feed, (td_memfd){0});
    feed->mode = TD_FEED_UNOPENED;
    feed->asked = false;
}

static td_code make_ring(td_feed *feed, td_error *err)
{
    td_memfd ring;
    size_t size = TD_RING_HEADER_SIZE + TD_FEED_SIZE;
    bool shared =
        feed->link.features & TD_FEATURE_RING && td_memfd_new(&ring, "tensord-ring", size);
    if (!shared && !td_memfd_new_private(&ring, size)) {
        return td_fail_memory(err);
    }
    set_ring(feed, ring);
    feed->writer = td_random_seed() | 1;
    return TD_OK;
}

/* Lets writers past the link, unless they must first wait for an abandoned request. */
static void open_fast_path(td_feed *feed)
{
    td_client *client = feed->link.client;
    if (feed->mode == TD_FEED_SHARED && feed->fast_max == 0) {
        td_lock_take(&client->lock);
        feed->fast_max = client->abandoned_count > 0 || client->closed ? 0 : feed->record_max;
        td_lock_give(&client->lock);
    }
}

static void note_answer(td_feed *feed)
{
    feed->link.client->feed_answers++;
    feed->link.client->gave_up = false;
    td_stall_end(feed->link.client);
}

static td_code ask_to_open(td_feed *feed, bool shared, td_wait *wait, td_error *err)
{
    td_packer packer;
    msgpack_object nothing;
    td_own_request_start(&feed->link, &packer, "open_feed", 1 + shared);
    td_pack_uint(&packer, feed->writer);
    if (shared) {
        td_pack_map(&packer, 1);
        td_pack_text(&packer, "ring");
        td_pack_bool(&packer, true);
    }
    return td_own_request_call(&feed->link, &packer, shared ? feed->ring.fd : -1, wait, &nothing,
                               err);
}

static td_code do_without(td_feed *feed, td_error *err)
{
    td_feed_state state = td_feed_look(feed);
    td_feed_drop_ring(feed);
    td_link_close(&feed->link);
    feed->mode = TD_FEED_ABSENT;
    if (state.confirmed < state.head) {
        td_error_set(err, TD_ERR_PROTOCOL,
                     "the daemon was replaced by one that cannot resume the latest no-wait writes");
        return td_outcome_unknown(err);
    }
    return TD_OK;
}

static td_code open_feed(td_feed *feed, td_wait *wait, td_error *err)
{
    if (!(feed->link.features & TD_FEATURE_FEED)) {
        return do_without(feed, err);
    }
    if (!feed->ring.data) {
        TD_TRY(make_ring(feed, err));
    }
    size_t max_message = feed->link.client->max_message;
    feed->record_max = TD_MIN(TD_RECORD_MAX, max_message - TD_MIN(max_message, FEED_OVERHEAD));
    feed->asked = false;
    bool shared = feed->ring.fd >= 0 && feed->link.features & TD_FEATURE_RING;
    if (shared && feed->mode == TD_FEED_SENT) { /* no daemon has been moving the tail */
        td_feed_header(feed)->tail = td_feed_look(feed).confirmed;
    }
    td_code code = ask_to_open(feed, shared, wait, err);
    if (shared && td_is_refusal(code, wait)) {
        shared = false;
        code = ask_to_open(feed, false, wait, err);
    }
    if (code == TD_OK) {
        feed->mode = shared ? TD_FEED_SHARED : TD_FEED_SENT;
        feed->sent = td_feed_look(feed).confirmed;
        feed->bell_wanted = true;
        note_answer(feed);
    }
    return code;
}

/* As many whole records as one message holds, and at least one. */
static size_t next_batch(const td_feed *feed, uint64_t head)
{
    size_t size = 0;
    while (feed->sent + size < head) {
        size_t record =
            td_record_size((const td_record_header *)td_feed_at(feed, feed->sent + size));
        if (size > 0 && size + record > feed->record_max) {
            break;
        }
        size += record;
    }
    return size;
}

static td_code send_records(td_feed *feed, td_wait *wait, td_error *err)
{
    td_link *link = &feed->link;
    for (uint64_t head = td_feed_look(feed).head; feed->sent < head;) {
        size_t size = next_batch(feed, head), first = td_feed_before_wrap(feed->sent, size);
        td_packer packer;
        link->own_message.size = 0;
        td_packer_start(&packer, &link->own_message, TD_UNLIMITED);
        td_pack_notification(&packer, "feed", 2);
        td_pack_uint(&packer, feed->sent);
        msgpack_pack_bin(&packer.msgpack, size);
        TD_TRY(td_packer_finish(&packer, err));
        struct iovec pieces[] = {{link->own_message.data, link->own_message.size},
                                 {td_feed_at(feed, feed->sent), first},
                                 {td_feed_at(feed, 0), size - first}};
        TD_TRY(td_link_send(link, pieces, TD_COUNT(pieces), -1, wait, err));
        feed->sent += size;
    }
    return TD_OK;
}

void td_feed_hang_up(td_feed *feed)
{
    feed->fast_max = 0;
    td_link_close(&feed->link);
}

/* Succeeds if the link is worth connecting again. Records that the daemon calls malformed would be
 * so each time, so they are given up. */
static td_code recover(td_feed *feed, td_code code, td_wait *wait, td_error *err)
{
    td_feed_hang_up(feed);
    if (code == TD_ERR_PROTOCOL && feed->ring.data) {
        td_feed_drop_ring(feed);
        return td_error_prefix(err, "the latest no-wait writes are lost");
    }
    return td_is_loss(code, wait) ? td_link_lost(&feed->link, wait, err) : code;
}

td_code td_feed_deliver(td_feed *feed, td_wait *wait, td_error *err)
{
    while (feed->mode != TD_FEED_ABSENT) {
        td_code code = TD_OK;
        if (feed->link.fd < 0) {
            TD_TRY(td_link_connect(&feed->link, wait, err));
            code = open_feed(feed, wait, err);
        }
        if (code == TD_OK && feed->mode == TD_FEED_SENT) {
            code = send_records(feed, wait, err);
        }
        if (code == TD_OK) {
            open_fast_path(feed);
            break;
        }
        TD_TRY(recover(feed, code, wait, err));
    }
    return TD_OK;
}

/* Any answer but `protocol` confirms the records, since an error is then a record's refusal. */
static td_code await_answer(td_feed *feed, td_wait *wait, td_error *err)
{
    TD_TRY(td_link_receive(&feed->link, wait, err));
    msgpack_object nothing;
    td_code code = td_link_result(&feed->link, TD_OWN_ID, &nothing, err);
    td_link_expect(&feed->link);
    feed->asked = false;
    note_answer(feed);
    if (code == TD_ERR_PROTOCOL) {
        return code;
    }
    if (code != TD_OK) {
        td_explain_if_outdated(&feed->link, NULL, err);
        td_feed_defer(feed, err);
        /* Any message tells the daemon that we have heard, so a restart will not say it again. */
        if (!td_link_nudge(&feed->link, "doorbell")) {
            td_feed_hang_up(feed);
        }
    }
    td_lock_take(&feed->write_lock);
    feed->confirmed = TD_MAX(feed->confirmed, feed->asked_position);
    td_lock_give(&feed->write_lock);
    return TD_OK;
}

/* With no ring there is no flag to tell of a refusal, so every request collects. */
static td_code ask(td_feed *feed, bool collect, td_wait *wait, td_error *err)
{
    bool shared = feed->mode == TD_FEED_SHARED;
    td_packer packer;
    td_own_request_start(&feed->link, &packer, collect || !shared ? "flush" : "doorbell", 0);
    feed->asked_position = shared ? td_feed_look(feed).head : feed->sent;
    td_code code = td_own_request_send(&feed->link, &packer, -1, wait, err);
    feed->asked = code == TD_OK;
    return code;
}

td_code td_feed_confirm(td_feed *feed, bool collect, td_wait *wait, td_error *err)
{
    TD_TRY(td_wait_permit(wait, err));
    for (;;) {
        TD_TRY(td_feed_deliver(feed, wait, err));
        if (feed->mode == TD_FEED_ABSENT) {
            return TD_OK;
        }
        bool current = !feed->asked; /* else an earlier caller gave up on its answer */
        td_code code = current ? ask(feed, collect, wait, err) : TD_OK;
        code = code == TD_OK ? await_answer(feed, wait, err) : code;
        if (code == TD_OK && current) {
            wait->lost_at = 0;
            return TD_OK;
        }
        if (feed->asked && td_gave_up(code, wait)) {
            return code; /* the link stays open, since the answer may hold a refusal */
        }
        if (code != TD_OK) {
            TD_TRY(recover(feed, code, wait, err));
        }
    }
}
