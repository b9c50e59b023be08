/* No-wait writes. */
#include "client/abandoned.h"
#include "client/client.h"
#include "client/request.h"

/* The daemon is woken each time that this much has been written, so it works while we write. */
#define BELL_INTERVAL (TD_FEED_SIZE / 4)

static size_t size_of(const td_record *record)
{
    return td_round_up(sizeof(td_record_header) + record->key.size + record->body.size,
                       TD_RECORD_ALIGNMENT);
}

static inline uint64_t put(const td_feed *feed, uint64_t position, td_str bytes)
{
    size_t first = td_feed_before_wrap(position, bytes.size);
    if (first > 0) {
        memcpy(td_feed_at(feed, position), bytes.data, first);
    }
    if (TD_UNLIKELY(first < bytes.size)) {
        memcpy(td_feed_at(feed, 0), bytes.data + first, bytes.size - first);
    }
    return position + bytes.size;
}

/* The tail is read only when the ring seems full, so its cache line stays with the daemon. */
static inline bool has_room(td_feed *feed, size_t size)
{
    if (TD_UNLIKELY(feed->head + size - feed->confirmed > TD_FEED_SIZE)) {
        uint64_t tail = td_feed_header(feed)->tail;
        feed->confirmed = TD_MAX(feed->confirmed, tail);
    }
    return feed->head + size - feed->confirmed <= TD_FEED_SIZE;
}

/* False if there is no room, or, unless the caller has `entered` the feed, if the link is needed.
 */
static inline bool write_record(td_feed *feed, const td_record *record, bool entered)
{
    size_t size = size_of(record);
    td_lock_take(&feed->write_lock);
    td_ring_header *ring = td_feed_header(feed);
    bool allowed = entered ? ring != NULL
                           : size <= feed->fast_max && !ring->refused && !feed->has_refusal &&
                                 !feed->one_by_one;
    if (TD_UNLIKELY(!allowed || !has_room(feed, size))) {
        td_lock_give(&feed->write_lock);
        return false;
    }
    uint64_t start = feed->head;
    *(td_record_header *)td_feed_at(feed, start) = (td_record_header){
        (uint32_t)record->body.size, (uint16_t)record->key.size, (uint16_t)record->type};
    put(feed, put(feed, start + sizeof(td_record_header), record->key), record->body);
    ring->head = feed->head = start + size;
    bool bell = (ring->asleep && atomic_exchange(&ring->asleep, 0)) ||
                start / BELL_INTERVAL != feed->head / BELL_INTERVAL;
    td_lock_give(&feed->write_lock);
    if (TD_UNLIKELY(bell)) {
        td_feed_ring_bell(feed);
    }
    return true;
}

/* Nothing tells a ring that its daemon has died, so a writer looks once a second. */
static inline bool write_quickly(td_feed *feed, const td_record *record)
{
    time_t second = time(NULL);
    if (TD_UNLIKELY(second != feed->looked_at)) {
        feed->looked_at = second;
        td_feed_notice_loss(feed);
    }
    return write_record(feed, record, false);
}

/* A brief wait that is given up is no failure while the ring can keep the record for later. */
static td_code unless_kept(const td_feed *feed, td_code code)
{
    return code == TD_WOULD_WAIT && feed->ring.data ? TD_OK : code;
}

/* Leaves `written` false if the write must go as a request. */
static td_code write_entered(td_feed *feed, const td_record *record, td_wait *wait, bool *written,
                             td_error *err)
{
    if (feed->link.fd < 0) {
        TD_TRY(unless_kept(feed, td_feed_deliver(feed, wait, err)));
    }
    for (;;) {
        if (feed->mode == TD_FEED_ABSENT || size_of(record) > feed->record_max) {
            return TD_OK;
        }
        if (write_record(feed, record, true)) {
            break;
        }
        TD_TRY(td_feed_confirm(feed, false, wait, err));
    }
    *written = true;
    /* A brief writer counts what it loses, and the daemon of 1.0 does not say how many it refused.
     */
    bool alone = wait->brief && !(feed->link.features & TD_FEATURE_ERRORS);
    feed->one_by_one = alone;
    td_code code = alone || td_feed_look(feed).refused ? td_feed_confirm(feed, true, wait, err)
                                                       : td_feed_deliver(feed, wait, err);
    if (code == TD_ERR_CONNECTION || code == TD_ERR_LIMIT) { /* of connecting again */
        td_error_add_number(err, "count", 0); /* the ring keeps it, so nothing is lost yet */
        return td_outcome_unknown(err);
    }
    return unless_kept(feed, code);
}

static td_code write_waiting(td_feed *feed, const td_record *record, td_wait *wait, bool *written,
                             td_error *err)
{
    TD_TRY(td_client_check_open(wait->client, err));
    TD_TRY(td_abandoned_await(wait, err)); /* so that this write does not overtake them */
    TD_TRY(td_feed_enter(feed, wait, err));
    td_code code = write_entered(feed, record, wait, written, err);
    td_feed_leave(feed, wait);
    return code == TD_OK && *written ? td_feed_report(feed, err) : code;
}

static td_code write_as_request(td_draft *draft, td_wait *wait, td_error *err)
{
    td_feed *feed = &draft->client->feed;
    TD_TRY(td_wait_permit(wait, err));
    TD_TRY(td_feed_collect(feed, wait, err)); /* so that refusals keep their order */
    td_error failure;
    wait->nowait = true;
    td_code code = td_request_whole(draft, wait, (td_answer){0}, &failure);
    if (code != TD_OK && !td_is_refusal(code, wait)) {
        *err = failure;
        return code;
    }
    td_code earlier = td_feed_report(feed, err);
    if (code != TD_OK) {
        td_error_add_number(&failure, "count", 1);
        td_feed_defer(feed, &failure);
    }
    return earlier;
}

static td_code fail_would_wait(td_error *err)
{
    static const char message[] = "the write would have to wait";
    memcpy(err->message, message, sizeof message); /* a common case, so it is not formatted */
    return err->code = TD_WOULD_WAIT;
}

__attribute__((noinline)) static td_code post_slowly(td_client *client, const td_record *record,
                                                     td_patience patience, td_error *err)
{
    if (patience == TD_NEVER_WAIT) {
        return fail_would_wait(err);
    }
    td_wait wait = td_wait_start(client, patience);
    bool written = false;
    td_code code = write_waiting(&client->feed, record, &wait, &written, err);
    if (code != TD_OK || written) {
        return code;
    }
    td_draft *draft = NULL;
    code = td_record_draft(client, record, &draft, err);
    code = code == TD_OK ? write_as_request(draft, &wait, err) : code;
    td_draft_cancel(draft);
    return code;
}

td_code td_client_post_record(td_client *client, td_record_type type, td_str key, const void *body,
                              size_t body_size, td_patience patience, td_error *err)
{
    td_record record = {type, key, {body, body_size}};
    return TD_LIKELY(write_quickly(&client->feed, &record))
               ? TD_OK
               : post_slowly(client, &record, patience, err);
}

/* The daemon drops a feed over a message that is malformed or nested too deep. */
static td_code check_message(td_str message, td_error *err)
{
    td_scanner scanner;
    size_t used = 0;
    td_scanner_start(&scanner, TD_UNLIMITED);
    TD_TRY(td_scanner_feed(&scanner, message.data, message.size, &used, err));
    if (!scanner.complete || used != message.size) {
        return td_fail(err, TD_ERR_INVALID, "the draft has too few or too many params");
    }
    return TD_OK;
}

static td_code post_draft(td_draft *draft, td_patience patience, td_error *err)
{
    TD_TRY(td_packer_finish(&draft->packer, err));
    if (draft->method->resend != TD_RESEND_NUMBERED && draft->method->id != TD_METHOD_COUNT) {
        return td_fail(err, TD_ERR_INVALID, "%s cannot be a no-wait write",
                       draft->method->name.data);
    }
    td_feed *feed = &draft->client->feed;
    td_record record = {.type = TD_RECORD_MESSAGE};
    bool small = td_draft_size(draft) <= TD_RECORD_MAX;
    if (small) {
        TD_TRY(td_draft_notification(draft, &record.body, err));
        TD_TRY(check_message(record.body, err));
        if (write_quickly(feed, &record)) {
            return TD_OK;
        }
    }
    if (patience == TD_NEVER_WAIT) {
        return fail_would_wait(err);
    }
    td_wait wait = td_wait_start(draft->client, patience);
    bool written = false;
    if (small) {
        TD_TRY(write_waiting(feed, &record, &wait, &written, err));
    }
    return written ? TD_OK : write_as_request(draft, &wait, err);
}

td_code td_draft_post(td_draft *draft, td_patience patience, td_error *err)
{
    td_code code = post_draft(draft, patience, err);
    if (patience != TD_NEVER_WAIT || code != TD_WOULD_WAIT) {
        td_draft_cancel(draft);
    }
    return code;
}

td_code td_client_await_verdicts(td_client *client, td_patience patience, td_error *err)
{
    td_wait wait = td_wait_start(client, patience);
    TD_TRY(td_client_check_open(client, err));
    TD_TRY(td_abandoned_await(&wait, err));
    return td_feed_flush(&client->feed, &wait, err);
}
