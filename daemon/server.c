#include "daemon/server.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/calls/audit.h"
#include "daemon/calls/deleting.h"
#include "daemon/calls/jobs.h"
#include "daemon/calls/permit.h"
#include "daemon/calls/put_off.h"
#include "daemon/calls/readers.h"
#include "daemon/calls/refused_parties.h"
#include "daemon/calls/watches.h"
#include "daemon/durability/backups.h"
#include "daemon/feeds/feed.h"
#include "daemon/log.h"
#include "daemon/loop/lifecycle.h"
#include "daemon/loop/listener.h"
#include "daemon/loop/serve.h"
#include "daemon/loop/turn.h"
#include "daemon/methods/methods.h"
#include "daemon/net/certificate.h"
#include "daemon/net/shelf.h"
#include "daemon/process/machine.h"
#include "daemon/process/systemd.h"
#include "daemon/signals.h"
#include "journal/peek.h"
#include "store/state.h"

#define MOST_HEADROOM (256 * TD_MIB)
#define LEAST_OTHER_DESCRIPTORS 64 /* or stored data could lock every client out */
#define MOST_LAST_TRIES 10000
#define MOST_PEEKS 10
#define FAREWELL_SECONDS 1.0
#define LONGEST_FAREWELL_SECONDS 30.0

static void divide_memory(td_server *server)
{
    size_t limit = server->config->limits.max_memory, headroom = TD_MIN(limit / 4, MOST_HEADROOM);
    server->memory = (td_budget){.limit = limit};
    server->stored = (td_budget){.parent = &server->memory, .headroom = headroom};
    server->held = (td_budget){.parent = &server->memory, .headroom = headroom / 2};
    server->admitted = (td_budget){.parent = &server->memory, .headroom = headroom / 4};
    server->work = (td_budget){.parent = &server->memory, .headroom = headroom / 16};
    server->resting = (td_budget){.parent = &server->memory, .headroom = headroom / 16};
}

static td_code open_store(td_server *server, td_error *err)
{
    size_t limit = server->descriptor_limit;
    td_store_config config = {
        .limits = server->config->limits,
        .budget = &server->stored,
        .work_budget = &server->resting,
        .data_dir = server->config->no_persist ? NULL : server->config->data_dir,
        .persist = !server->config->no_persist,
        .max_descriptors = limit - TD_MIN(limit, TD_MAX(limit / 2, LEAST_OTHER_DESCRIPTORS)),
        .context = server,
        .on_touch = td_watches_on_touch,
        .on_change = td_watches_on_change,
        .on_ttl = td_expiry_on_ttl,
        .dispose = td_jobs_dispose,
        .dispose_mappings = td_jobs_dispose_later,
    };
    return td_store_open(&config, &server->store, err);
}

td_code td_server_open(td_server *server, const td_config *config, td_error *err)
{
    *server = (td_server){
        .config = config,
        .started = td_monotonic_time(),
        .now = td_unix_time(),
        .random = {td_random_seed()},
        .cpu_count = td_machine_cpu_count(),
        .descriptor_limit = td_machine_raise_descriptor_limit(),
        .handlers = td_method_handlers,
        .close_connection = td_connection_close,
        .serve_connection = td_connection_serve,
        .dispose = td_jobs_dispose,
    };
    td_list_init(&server->open_claims);
    td_condition_init(&server->disk);
    td_condition_init(&server->room);
    td_condition_init(&server->watchers);
    td_condition_init(&server->matched_watchers);
    td_list *lists[] = {&server->listeners,   &server->connections, &server->visitors,
                        &server->runnable,    &server->unsettled,   &server->signalled,
                        &server->polled_feeds};
    for (size_t i = 0; i < TD_COUNT(lists); i++) {
        td_list_init(lists[i]);
    }
    divide_memory(server);
    td_reclaim_tune_malloc(config->limits.max_memory);
    td_jobs_size_pool(server);

    int status = uv_loop_init(&server->loop);
    if (status != 0) {
        return td_fail(err, TD_ERR_IO, "cannot start the event loop: %s", uv_strerror(status));
    }
    server->loop_is_open = true;
    server->loop.data = server;
    uv_timer_init(&server->loop, &server->sweep);
    uv_timer_init(&server->loop, &server->holder_timer);
    uv_timer_init(&server->loop, &server->expiry_timer);
    uv_timer_init(&server->loop, &server->figures.unlogged_timer);
    uv_timer_init(&server->loop, &server->shelf_timer);
    uv_timer_init(&server->loop, &server->feed_timer);
    uv_timer_init(&server->loop, &server->watchdog);
    uv_timer_init(&server->loop, &server->room_timer);
    uv_idle_init(&server->loop, &server->deleting);
    for (td_line_kind kind = 0; kind < TD_LINE_KINDS; kind++) {
        if (!td_table_init(&server->lines[kind], &server->held)) {
            return td_fail_memory(err);
        }
    }
    td_turn_start(server);

    server->workspace = td_workspace_new(&server->work);
    server->records = td_alloc(&server->memory, TD_FEED_BATCH_SIZE);
    if (!server->workspace || !server->records ||
        !td_table_init(&server->bindings, &server->work) ||
        !td_table_init(&server->claims, &server->work) ||
        !td_table_init(&server->watched_names, &server->held) ||
        !td_table_init(&server->rounds, &server->held)) {
        return td_fail_memory(err);
    }
    if (config->grants[0]) {
        TD_TRY(td_grants_read(config->grants, &server->memory, &server->grants, err));
    }
    return open_store(server, err);
}

td_code td_server_listen(td_server *server, td_error *err)
{
    const td_config *config = server->config;
    TD_TRY(td_signals_watch(server, err));
    int activated = td_systemd_socket_count();
    for (int i = 0; i < activated; i++) {
        TD_TRY(td_listener_adopt(server, TD_SYSTEMD_FIRST_SOCKET + i, err));
    }
    for (size_t i = 0; i < config->address_count; i++) {
        TD_TRY(td_listener_open(server, &config->addresses[i], err));
    }
    if (td_list_empty(&server->listeners)) {
        td_address address;
        TD_TRY(td_default_address(&address, err));
        return td_listener_open(server, &address, err);
    }
    return TD_OK;
}

static void ask_for_more_time(void *context)
{
    (void)context;
    td_systemd_notify("EXTEND_TIMEOUT_USEC=90000000");
}

static void on_disk_progress(void *context)
{
    td_server *server = context;
    td_condition_signal(&server->disk, &server->signalled);
}

static void on_room(void *context)
{
    td_server *server = context;
    td_condition_signal(&server->room, &server->signalled);
}

/* Another daemon may compact the directory while it is read. */
static td_code peek(td_server *server, td_error *err)
{
    for (int tries = 1;; tries++) {
        td_peeked peeked;
        td_code code = td_peek(server->config->data_dir, server->store, td_log, &peeked, err);
        if (code == TD_OK && !peeked.in_use) {
            td_holders_give_up(server, peeked.glance.modified);
        }
        if (!peeked.overtaken || tries == MOST_PEEKS) {
            return code;
        }
        td_store_close(server->store);
        server->store = NULL;
        TD_TRY(open_store(server, err));
    }
}

td_code td_server_recover(td_server *server, td_error *err)
{
    if (server->config->no_persist) {
        return TD_OK;
    }
    td_durability_config config = {
        .data_dir = server->config->data_dir,
        .fsync = server->config->fsync,
        .compact_slack = server->config->compact_slack,
        .max_disk = server->config->max_disk,
        .idle_seconds = (double)server->config->idle_seconds,
        .budget = &server->memory,
        .context = server,
        .on_progress = on_disk_progress,
        .on_room = on_room,
        .on_replay = ask_for_more_time,
    };

    /* Replay never drops a row to meet a limit, and what it loads must stay readable. */
    server->memory.limit = SIZE_MAX / 2;
    td_code code =
        server->config->read_only
            ? peek(server, err)
            : td_durability_open(&server->loop, &config, server->store, &server->durability, err);
    server->serves_backup = server->durability && td_directory_is_backup(server->durability);
    size_t limit = server->config->limits.max_memory;
    size_t used = server->memory.used; /* a replay writes out all the rows that it can */
    size_t excess =
        used > limit - server->stored.headroom ? used - (limit - server->stored.headroom) : 0;
    server->memory.limit = limit + excess;
    server->stored.headroom += excess;
    if (code == TD_OK && excess) {
        td_log("the stored data takes %zu bytes, too much for a max_memory of %zu: writes are "
               "refused until some is deleted",
               used, limit);
    }
    return code;
}

static void feed_watchdog(uv_timer_t *timer)
{
    (void)timer;
    td_systemd_notify("WATCHDOG=1");
}

td_code td_server_run(td_server *server, td_error *err)
{
    const td_config *config = server->config;
    TD_TRY(td_server_recover(server, err));
    if (server->grants) {
        td_permit_anew(server);
    }
    td_log("version " TD_VERSION " is ready, with %zu buffers, %s%s",
           td_store_entry_count(server->store),
           config->no_persist  ? "keeping nothing on disk"
           : config->read_only ? "only reading "
                               : "and its data in ",
           config->no_persist ? "" : config->data_dir);
    td_systemd_notify("READY=1");
    uint64_t interval = td_systemd_watchdog_ms();
    if (interval) {
        uv_update_time(&server->loop);
        uv_timer_start(&server->watchdog, feed_watchdog, interval, interval);
    }
    if (!config->read_only) {
        td_holders_watch(server);
        td_expiry_watch(server);
    }
    td_reclaim_start(&server->reclaim, &server->loop, &server->memory, &server->store->pool.mapped);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    return TD_OK;
}

/* Applies what workers have put in their rings, and returns how many bytes of it could not be. A
 * record that waits for room or for an errand is tried again for as long as that gets anywhere. */
static uint64_t empty_feeds(td_server *server)
{
    uint64_t left = 0;
    TD_LIST_FOREACH (link, &server->connections) {
        td_connection *connection = TD_OWNER(link, td_connection, link);
        td_feed_reader *feed = connection->feed;
        td_feed_apply_all(feed);
        for (int tries = 0;
             feed && connection->waiter.condition == &server->room && tries < MOST_LAST_TRIES;
             tries++) {
            td_readers_wait(server);
            if (server->durability) {
                td_durability_wait_for_room(server->durability);
            }
            td_feed_apply_all(feed);
        }
        left += feed && feed->position < feed->goal ? feed->goal - feed->position : 0;
    }
    return left;
}

static td_code close_journal(td_server *server, td_error *err)
{
    td_durability *durability = server->durability;
    server->durability = NULL;
    return durability ? td_durability_close(durability, err) : TD_OK;
}

/* To all at once, so that one who never reads takes no time from the others. Rows that have left
 * the store exist nowhere else, so they get longer while they keep moving. */
static void send_last_responses(td_server *server)
{
    double start = td_monotonic_time(), patient_since = start;
    for (;;) {
        double now = td_monotonic_time();
        bool all_sent = true;
        TD_LIST_FOREACH (link, &server->connections) {
            td_connection *connection = TD_OWNER(link, td_connection, link);
            all_sent &= td_connection_send_last(connection);
            if (connection->progressed && connection->outbox.irreplaceable) {
                patient_since = now;
            }
        }
        if (all_sent || now - patient_since > FAREWELL_SECONDS ||
            now - start > LONGEST_FAREWELL_SECONDS) {
            return;
        }
        uv_sleep(1);
    }
}

static void close_own_handles(td_server *server)
{
    void *handles[] = {&server->turn,
                       &server->busy,
                       &server->deleting,
                       &server->sweep,
                       &server->feed_timer,
                       &server->watchdog,
                       &server->reclaim.activity,
                       &server->reclaim.timer,
                       &server->holder_timer,
                       &server->shelf_timer,
                       &server->room_timer,
                       &server->woken,
                       &server->expiry_timer,
                       &server->figures.unlogged_timer};
    for (size_t i = 0; i < TD_COUNT(handles); i++) {
        if (((uv_handle_t *)handles[i])->loop) {
            uv_close(handles[i], NULL);
        }
    }
}

/* The order is what clients rely on: once the socket file has gone, the data directory is free,
 * and once a connection has closed, the missing file shows that the stop was a clean one. */
td_code td_server_close(td_server *server, td_error *err)
{
    if (!server->loop_is_open) {
        return TD_OK;
    }
    server->stopping = true;
    td_systemd_notify("STOPPING=1");
    td_deleting_finish(server);
    td_waiting_calls_stop(server);
    td_readers_give_up(server);
    uint64_t not_taken = empty_feeds(server);
    td_readers_stop(server);
    td_audit_flush(server);
    td_code code = close_journal(server, err);
    TD_LIST_FOREACH (link, &server->listeners) {
        td_listener_close(link);
    }
    if (code == TD_OK) {
        send_last_responses(server);
    }
    while (!td_list_empty(&server->connections)) {
        td_connection_close(TD_OWNER(server->connections.next, td_connection, link));
    }
    close_own_handles(server);
    while (uv_run(&server->loop, UV_RUN_DEFAULT) != 0) {
    }
    uv_loop_close(&server->loop);

    td_workspace_free(server->workspace);
    if (server->store) {
        td_store_close(server->store);
    }
    td_grants_free(server->grants);
    td_free(&server->memory, server->records, TD_FEED_BATCH_SIZE);
    td_table_free(&server->bindings);
    td_table_free(&server->claims);
    for (td_line_kind kind = 0; kind < TD_LINE_KINDS; kind++) {
        td_table_free(&server->lines[kind]);
    }
    td_table_free(&server->watched_names);
    td_table_free(&server->rounds);
    td_refused_parties_free(server);
    td_shelf_clear(server);
    td_certificate_free(server);
    if (code == TD_OK && not_taken) {
        return td_fail(err, TD_ERR_IO,
                       "%" PRIu64 " bytes of no-wait writes could not be taken, and are lost "
                       "unless their clients outlive this stop",
                       not_taken);
    }
    return code;
}
