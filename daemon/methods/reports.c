/* clients and slow, and the details of stats. */
#include "daemon/methods/reports.h"

#include "daemon/calls/claims.h"
#include "daemon/calls/timing.h"
#include "daemon/calls/waiting.h"
#include "daemon/feeds/feed.h"
#include "daemon/methods/methods.h"
#include "daemon/net/parcel.h"
#include "daemon/net/pinned.h"
#include "daemon/net/refusals.h"
#include "store/life.h"

#define MOST_LISTED 32 /* of a connection's waits, and of its holds */

static void pack_name(td_packer *packer, td_str name)
{
    td_pack_str_if(td_pack_key(packer, "name"), name.size > 0, name);
}

static const char *state_of(const td_connection *connection)
{
    const td_server *server = connection->server;
    const td_condition *parked_on = connection->waiter.condition;
    return !connection->trusted                         ? "stranger"
           : connection->busy || connection->storing    ? "working"
           : parked_on == &server->disk                 ? "disk"
           : parked_on                                  ? "room"
           : connection->events & UV_WRITABLE           ? "unread"
           : connection->has_backlog                    ? "working"
           : !td_list_empty(&connection->waiting_calls) ? "waiting"
                                                        : "idle";
}

static size_t count_of(const td_list *list)
{
    size_t count = 0;
    TD_LIST_FOREACH (link, list) {
        count++;
    }
    return count;
}

static void pack_waits(td_packer *packer, const td_connection *connection)
{
    size_t count = count_of(&connection->waiting_calls);
    td_pack_uint(td_pack_key(packer, "wait_count"), count);
    count = TD_MIN(count, MOST_LISTED);
    td_pack_array(td_pack_key(packer, "waits"), count);
    for (const td_list *link = connection->waiting_calls.next; count-- > 0; link = link->next) {
        const td_waiting_call *waiting = TD_OWNER(link, td_waiting_call, connection_link);
        td_pack_map(packer, 3);
        td_pack_str(td_pack_key(packer, "method"), waiting->method->name);
        pack_name(packer, waiting->subject);
        td_pack_double(td_pack_key(packer, "seconds"),
                       TD_MAX(connection->server->now - waiting->since, 0));
    }
}

typedef struct holds {
    const char *kind; /* of those that are added next */
    size_t count;
    struct {
        const char *kind;
        td_str name;
    } items[MOST_LISTED];
} holds;

static void add_hold(void *context, td_str name)
{
    holds *held = context;
    if (held->count < MOST_LISTED) {
        held->items[held->count].kind = held->kind;
        held->items[held->count].name = name;
    }
    held->count++;
}

static void pack_holds(td_packer *packer, const td_connection *connection)
{
    td_store *store = connection->server->store;
    holds held = {.kind = "run"};
    td_store_visit_held_by(store, connection->peer.pid, connection->id, add_hold, &held);
    held.kind = "claim";
    TD_LIST_FOREACH (link, &connection->claims) {
        add_hold(&held, TD_OWNER(link, td_claim, connection_link)->name);
    }
    held.kind = "view";
    TD_LIST_FOREACH (link, &connection->views) {
        add_hold(&held, TD_OWNER(link, td_pinned, link)->name);
    }
    held.kind = "temporary";
    td_store_visit_owned(store, connection->id, add_hold, &held);

    td_pack_uint(td_pack_key(packer, "hold_count"), held.count);
    td_pack_array(td_pack_key(packer, "holds"), TD_MIN(held.count, MOST_LISTED));
    for (size_t i = 0; i < TD_MIN(held.count, MOST_LISTED); i++) {
        td_pack_map(packer, 2);
        td_pack_text(td_pack_key(packer, "kind"), held.items[i].kind);
        pack_name(packer, held.items[i].name);
    }
}

static size_t size_of(const td_shared_memory *memory)
{
    return memory ? memory->size : 0;
}

static size_t memory_of(const td_connection *connection)
{
    return connection->budget.used + connection->outbox.workspace_size + connection->waiting_size +
           size_of(connection->scratch) + size_of(connection->mailbox) +
           size_of(connection->feed ? connection->feed->ring : NULL) +
           td_trays_size(connection->trays) +
           (connection->parcel ? connection->parcel->slab->size : 0);
}

static void pack_client(td_packer *packer, const td_connection *connection)
{
    const td_server *server = connection->server;
    char who[TD_WHO_MAX];
    td_connection_who(connection, who);
    double age = (double)(uv_now(&server->loop) - connection->opened_ms) / 1e3;
    td_pack_map(packer, 13);
    td_pack_uint(td_pack_key(packer, "id"), connection->id);
    td_pack_text(td_pack_key(packer, "who"), who);
    td_pack_int_if(td_pack_key(packer, "pid"), connection->peer.pid > 0, connection->peer.pid);
    td_pack_double(td_pack_key(packer, "age"), age);
    td_pack_double(td_pack_key(packer, "idle"),
                   TD_MAX(TD_MIN(server->now - connection->last_served, age), 0));
    td_pack_uint(td_pack_key(packer, "requests"), connection->request_count);
    td_pack_uint(td_pack_key(packer, "sent"), connection->received_size);
    td_pack_uint(td_pack_key(packer, "memory"), memory_of(connection));
    td_pack_text(td_pack_key(packer, "state"), state_of(connection));
    pack_waits(packer, connection);
    pack_holds(packer, connection);
}

td_code td_answer_clients(td_call *call, td_error *err)
{
    (void)err;
    td_packer *packer = td_call_reply(call);
    td_pack_array(packer, call->server->connection_count);
    TD_LIST_FOREACH (link, &call->server->connections) {
        pack_client(packer, TD_OWNER(link, td_connection, link));
    }
    return TD_OK;
}

static void pack_slow_calls(td_packer *packer, const td_figures *figures)
{
    size_t count = TD_MIN(figures->slow_call_count, TD_SLOW_KEPT);
    td_pack_array(packer, count);
    for (size_t i = 1; i <= count; i++) {
        const td_slow_call *slow =
            &figures->slow_calls[(figures->slow_call_count - i) % TD_SLOW_KEPT];
        td_pack_map(packer, 6);
        td_pack_double(td_pack_key(packer, "time"), slow->time);
        td_pack_double(td_pack_key(packer, "seconds"), slow->seconds);
        td_pack_str(td_pack_key(packer, "method"), slow->method->name);
        pack_name(packer, td_str_from(slow->name));
        td_pack_uint(td_pack_key(packer, "connection"), slow->connection);
        td_pack_text(td_pack_key(packer, "who"), slow->who);
    }
}

static void pack_long_turns(td_packer *packer, const td_figures *figures)
{
    size_t count = TD_MIN(figures->long_turn_count, TD_SLOW_KEPT);
    td_pack_array(packer, count);
    for (size_t i = 1; i <= count; i++) {
        const td_long_turn *turn =
            &figures->long_turns[(figures->long_turn_count - i) % TD_SLOW_KEPT];
        td_pack_map(packer, 3);
        td_pack_double(td_pack_key(packer, "time"), turn->time);
        td_pack_double(td_pack_key(packer, "seconds"), turn->seconds);
        td_pack_uint(td_pack_key(packer, "requests"), turn->requests);
    }
}

td_code td_answer_slow(td_call *call, td_error *err)
{
    (void)err;
    td_packer *packer = td_call_reply(call);
    td_pack_map(packer, 3);
    td_pack_double(td_pack_key(packer, "threshold"), (double)call->server->config->slow_ms / 1e3);
    pack_slow_calls(td_pack_key(packer, "calls"), &call->server->figures);
    pack_long_turns(td_pack_key(packer, "turns"), &call->server->figures);
    return TD_OK;
}

static uint64_t settled_count(td_latencies *kept)
{
    td_latencies_settle(kept);
    uint64_t count = 0;
    for (size_t i = 0; i <= TD_LATENCY_BOUNDS; i++) {
        count += kept->counts[i];
    }
    return count;
}

static void pack_latencies(td_packer *packer, td_latencies *kept)
{
    td_pack_map(packer, 3);
    td_pack_uint(td_pack_key(packer, "count"), settled_count(kept));
    td_pack_double(td_pack_key(packer, "seconds"), kept->seconds);
    td_pack_array(td_pack_key(packer, "within"), TD_LATENCY_BOUNDS);
    for (size_t i = 0, count = 0; i < TD_LATENCY_BOUNDS; i++) {
        td_pack_array(packer, 2);
        td_pack_double(packer, td_latency_bounds[i]);
        td_pack_uint(packer, count += kept->counts[i]);
    }
}

void td_pack_call_figures(td_packer *packer, td_server *server)
{
    td_latencies *latencies = server->figures.latencies;
    size_t used = 0;
    for (size_t i = 0; i < TD_METHOD_COUNT; i++) {
        used += settled_count(&latencies[i]) > 0;
    }
    td_pack_map(td_pack_key(packer, "calls"), used);
    for (size_t i = 0; i < TD_METHOD_COUNT; i++) {
        if (settled_count(&latencies[i]) > 0) {
            pack_latencies(td_pack_key(packer, td_methods[i].name.data), &latencies[i]);
        }
    }
    td_refusals_pack(td_pack_key(packer, "refusals"), server);
}
