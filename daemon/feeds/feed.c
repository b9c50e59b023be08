#include "daemon/feeds/feed.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "daemon/calls/binding.h"
#include "daemon/calls/commit.h"
#include "daemon/calls/put_off.h"
#include "daemon/feeds/records.h"

#define AWAKE_MS 1000
#define SLOWEST_POLL_MS 8

static td_ring_header *header_of(const td_feed_reader *feed)
{
    return (td_ring_header *)feed->ring->data;
}

static size_t capacity_of(const td_feed_reader *feed)
{
    return feed->ring->size - TD_RING_HEADER_SIZE;
}

static bool has_news(const td_feed_reader *feed)
{
    return atomic_load(&header_of(feed)->head) != feed->position;
}

/* The client stores the head and then loads `asleep`, so one of us sees the other's store. */
static void try_to_sleep(td_feed_reader *feed)
{
    atomic_store(&header_of(feed)->asleep, 1);
    if (!has_news(feed)) {
        td_list_remove(&feed->polled_link);
    }
}

static void poll_rings(uv_timer_t *timer)
{
    td_server *server = timer->loop->data;
    uint64_t now = uv_now(timer->loop), latest = 0;
    TD_LIST_FOREACH (link, &server->polled_feeds) {
        td_feed_reader *feed = TD_OWNER(link, td_feed_reader, polled_link);
        latest = TD_MAX(latest, feed->last_used_ms);
        if (has_news(feed) && !feed->connection->has_backlog &&
            !td_connection_is_parked(feed->connection)) {
            td_connection_schedule(feed->connection);
            latest = now;
        } else if (now - feed->last_used_ms >= AWAKE_MS) {
            try_to_sleep(feed);
        }
    }
    if (!td_list_empty(&server->polled_feeds)) {
        uv_timer_start(timer, poll_rings, TD_MIN(1 + (now - latest), SLOWEST_POLL_MS), 0);
    }
}

void td_feed_wake(td_feed_reader *feed)
{
    td_server *server = feed->connection->server;
    if (!feed->ring || server->stopping) {
        return;
    }
    feed->last_used_ms = uv_now(&server->loop);
    if (td_list_empty(&feed->polled_link)) {
        atomic_store(&header_of(feed)->asleep, 0);
        td_list_push(&server->polled_feeds, &feed->polled_link);
    }
    if (!uv_is_active((uv_handle_t *)&server->feed_timer)) {
        uv_timer_start(&server->feed_timer, poll_rings, 1, 0);
    }
}

static td_code start_at_tail(td_feed_reader *feed, td_error *err)
{
    size_t capacity = capacity_of(feed);
    if (capacity < TD_RING_LEAST_SIZE || capacity > TD_RING_MOST_SIZE ||
        capacity & (capacity - 1)) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected a ring of 4096 bytes and a power of two from 64K to 16M, got %zu",
                       feed->ring->size);
    }
    feed->position = atomic_load(&header_of(feed)->tail);
    return TD_OK;
}

td_code td_feed_open(td_connection *connection, uint64_t writer, bool with_ring, td_error *err)
{
    td_shared_memory *ring = NULL;
    if (with_ring) { /* first, so that a refusal too uses its descriptor up */
        TD_TRY(td_shared_memory_receive(connection, &ring, err));
    }
    if (connection->feed || writer == 0) {
        td_shared_memory_release(ring);
        return td_fail(err, TD_ERR_INVALID, "a connection has one feed, whose writer is not 0");
    }
    td_budget *budget = &connection->server->admitted;
    td_feed_reader *feed = td_alloc(budget, sizeof *feed);
    if (!feed) {
        td_shared_memory_release(ring);
        return td_fail_memory(err);
    }
    *feed = (td_feed_reader){.connection = connection, .ring = ring, .sent.budget = budget};
    td_list_init(&feed->polled_link);
    if ((ring && start_at_tail(feed, err) != TD_OK) ||
        td_binding_make(&feed->binding, connection, writer, err) != TD_OK) {
        td_feed_close(feed);
        return err->code;
    }
    /* The journal is ahead of the ring's tail if the daemon died between the two writes. */
    feed->position = TD_MAX(feed->position, td_writer_state_of(feed->binding.writer)->last);
    feed->goal = feed->sent_end = feed->position;
    connection->feed = feed;
    td_feed_wake(feed);
    return TD_OK;
}

void td_feed_close(td_feed_reader *feed)
{
    if (feed) {
        td_list_remove(&feed->polled_link);
        td_binding_drop(&feed->binding);
        td_shared_memory_release(feed->ring);
        td_bytes_free(&feed->sent);
        td_free(feed->sent.budget, feed, sizeof *feed);
    }
}

td_code td_feed_receive(td_feed_reader *feed, uint64_t position, td_str records, td_error *err)
{
    if (feed->ring || position > UINT64_MAX / 2) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected a feed with no ring, and a position below 2^63");
    }
    /* Earlier records have all been applied. A gap is those whose buffers keep no journal. */
    size_t known = position < feed->position ? TD_MIN(feed->position - position, records.size) : 0;
    if (known == records.size) {
        return TD_OK;
    }
    if (!td_bytes_append(&feed->sent, records.data + known, records.size - known)) {
        if (td_put_off(feed->connection, td_fail_memory(err), TD_A_MESSAGE, err)) {
            return TD_OK;
        }
        /* The message counts as one refusal, and each record is a write. */
        size_t count = td_records_count((td_str){records.data + known, records.size - known});
        if (feed->connection->refusal_count == 0) {
            feed->connection->first_refusal = *err;
        }
        feed->connection->refusal_count += count - (count > 0);
        return err->code;
    }
    feed->position = position + known;
    feed->sent_end = position + records.size;
    return TD_OK;
}

uint64_t td_feed_head(const td_feed_reader *feed)
{
    return feed->ring ? atomic_load(&header_of(feed)->head) : feed->sent_end;
}

td_code td_feed_set_goal(td_feed_reader *feed, td_error *err)
{
    uint64_t head = td_feed_head(feed);
    if (head < feed->position || (feed->ring && head - feed->position > capacity_of(feed))) {
        return td_fail(err, TD_ERR_PROTOCOL,
                       "the ring is damaged: its head is at %" PRIu64 " and its tail at %" PRIu64,
                       head, feed->position);
    }
    feed->goal = head;
    if (head != feed->position) {
        td_feed_wake(feed);
    }
    return TD_OK;
}

static void copy_out(const td_feed_reader *feed, char *target, size_t size)
{
    if (!feed->ring) {
        memcpy(target, feed->sent.data + feed->sent.size - (feed->sent_end - feed->position), size);
        return;
    }
    const char *records = feed->ring->data + TD_RING_HEADER_SIZE;
    size_t at = feed->position & (capacity_of(feed) - 1);
    size_t before_end = TD_MIN(size, capacity_of(feed) - at);
    memcpy(target, records + at, before_end);
    memcpy(target + before_end, records, size - before_end);
}

td_code td_feed_apply(td_feed_reader *feed, double deadline, td_error *err)
{
    td_connection *connection = feed->connection;
    td_server *server = connection->server;
    while (feed->position < feed->goal) {
        if (feed->reported) {
            td_feed_forget_reported(feed);
        }
        size_t size = TD_MIN(feed->goal - feed->position, TD_FEED_BATCH_SIZE);
        if (td_disk_is_behind(server)) {
            td_connection_park(connection, &server->disk, INFINITY);
            break;
        }
        copy_out(feed, server->records, size);
        TD_TRY(td_records_apply(connection, feed->binding.writer, (td_str){server->records, size},
                                &feed->position, err));
        if (td_connection_is_parked(connection) ||
            (feed->position < feed->goal && td_monotonic_time() > deadline)) {
            break;
        }
    }
    if (feed->position == feed->sent_end) {
        td_bytes_free(&feed->sent);
    }
    return TD_OK;
}

void td_feed_apply_all(td_feed_reader *feed)
{
    td_error ignored;
    if (feed && td_feed_set_goal(feed, &ignored) == TD_OK) {
        td_waiter_leave(&feed->connection->waiter);
        td_feed_apply(feed, INFINITY, &ignored);
    }
}

static td_refusals unreported(const td_feed_reader *feed)
{
    return feed && !feed->reported ? td_writer_state_of(feed->binding.writer)->refusals
                                   : (td_refusals){0};
}

td_code td_feed_describe_refusals(const td_connection *connection, td_error *err)
{
    td_refusals fed = unreported(connection->feed);
    const td_error *sent = &connection->first_refusal;
    uint64_t count = connection->refusal_count + fed.count;
    if (count == 0) {
        return TD_OK;
    }
    if (fed.count) {
        td_error_set(err, fed.code, "%s", fed.message);
    } else {
        *err = *sent;
    }
    if (count > 1) { /* the Python package of release 1.0 reads the count from these words */
        td_error_append(err, " (%" PRIu64 " refusals in all)", count);
    }
    td_error_add_number(err, "count", (int64_t)count);
    return err->code;
}

void td_feed_forget_reported(td_feed_reader *feed)
{
    td_server *server = feed->connection->server;
    td_change change = td_change_begin(server);
    td_error ignored; /* they are then reported again, which loses nothing */
    if (td_writer_state_of(feed->binding.writer)->refusals.count &&
        td_prepare_writer_reported(&change, feed->binding.writer, &ignored) == TD_OK) {
        td_commit_for(feed->connection, &change, NULL, 0, &ignored);
    }
    td_workspace_reset(server->workspace);
    feed->reported = false;
}

void td_feed_confirm(td_feed_reader *feed)
{
    if (!feed->ring) {
        return;
    }
    /* The client reads `refused` at every write, so its cache line is dirtied only for news. */
    td_ring_header *header = header_of(feed);
    uint32_t refused = unreported(feed).count != 0;
    if (atomic_load_explicit(&header->refused, memory_order_relaxed) != refused) {
        atomic_store(&header->refused, refused);
    }
    atomic_store_explicit(&header->tail, feed->position, memory_order_release);
}
