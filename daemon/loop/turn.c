/* One turn of the loop. Connections are served as their sockets become ready, each for a bounded
 * time, and their writes are staged and applied. Then, just before the loop would sleep and once
 * for all of them, the journal is written, ring space is freed, and the responses leave. That is
 * why no response can leave before its write, and why many writes share one system call.
 *
 * Two lists carry a connection from one step to the next: `runnable` has those with work that no
 * socket will announce, and `unsettled` those to which something has happened in this turn. */
#include "daemon/loop/turn.h"

#include "daemon/calls/timing.h"
#include "daemon/calls/watches.h"
#include "daemon/loop/lifecycle.h"
#include "daemon/loop/mailbox.h"
#include "daemon/loop/serve.h"

#define DIRECT_LOOKS 16 /* between two looks at the other sockets */
#define LOOKS_PER_SOCKET                                                                           \
    4 /* a client with a mailbox may still send a large request on its socket */

/* One that asks for more time joins the next turn's list, so that it cannot starve the sockets. */
static void serve_runnable(td_server *server)
{
    td_list due;
    td_list_init(&due);
    td_list_splice(&due, &server->runnable);
    for (td_list *link = NULL; (link = td_list_pop(&due));) {
        td_connection_serve(TD_OWNER(link, td_connection, work_link));
    }
}

/* Settling one may close it, and may put it or others on the list again. */
static void settle_touched(td_server *server)
{
    td_list due;
    td_list_init(&due);
    td_list_splice(&due, &server->unsettled);
    for (td_list *link = NULL; (link = td_list_pop(&due));) {
        td_connection_settle(TD_OWNER(link, td_connection, settle_link));
    }
}

/* Watchers resume once a turn, so that one response covers a whole batch of changes. */
static bool has_waiters_due(td_server *server)
{
    td_condition_signal(&server->matched_watchers, &server->signalled);
    return !td_list_empty(&server->signalled) && !server->stopping;
}

static void run_turn(td_server *server)
{
    td_wake_waiters(server); /* those that the disk has let go are served in this very turn */
    serve_runnable(server);
    /* A close deletes temporary buffers, which wakes waiters, whose responses must leave too. */
    do {
        if (has_waiters_due(server)) {
            td_wake_waiters(server);
        }
        if (server->durability) {
            td_durability_commit(server->durability);
        }
        settle_touched(server);
    } while (!td_list_empty(&server->unsettled) || has_waiters_due(server));
}

static void do_nothing(uv_idle_t *handle)
{
    (void)handle;
}

/* A client that is alone is asked directly, which saves each request a call to epoll. Returns
 * whether the loop should poll once more. */
static bool spin(td_server *server)
{
    for (int looks = 0; td_spin_continue(&server->spin); looks++) {
        td_connection *lone = td_spin_lone_client(&server->spin);
        /* With several clients, or one that waits for anything but a request, epoll must decide. */
        if (!lone || lone->events != UV_READABLE || looks == DIRECT_LOOKS) {
            return true;
        }
        bool expects_mail =
            server->mailbox_owner == lone && looks % LOOKS_PER_SOCKET != LOOKS_PER_SOCKET - 1;
        if (!td_mailbox_collect(server, false) && !expects_mail) {
            lone->readable = true; /* a guess, which costs one read that finds nothing */
            td_connection_serve(lone);
        }
        run_turn(server);
        if (!td_list_empty(&server->runnable)) {
            return true;
        }
    }
    return false;
}

static void before_wait(uv_prepare_t *handle)
{
    td_server *server = handle->loop->data;
    /* A mailbox stays open only for the client that the loop is spinning for. */
    td_mailbox_collect(server, server->mailbox_owner != td_spin_lone_client(&server->spin));
    run_turn(server);
    /* While an idle handle is active, the loop polls without sleeping. Nothing wakes a sleeping
     * loop for a mailbox, so that is closed last of all, and a request that slipped in is served.
     */
    if (!td_list_empty(&server->runnable) || spin(server) || td_mailbox_collect(server, true)) {
        uv_idle_start(&server->busy, do_nothing);
    } else {
        uv_idle_stop(&server->busy);
    }
    td_timing_end_turn(server);
}

/* The loop read the clock as it woke. */
static void after_wait(uv_check_t *handle)
{
    td_timing_begin_turn(handle->loop->data, (double)uv_now(handle->loop) / 1e3);
}

void td_turn_start(td_server *server)
{
    /* With one CPU, spinning only keeps the client from running. */
    server->spin.allowed = !server->config->no_spin && server->cpu_count > 1;
    uv_idle_init(&server->loop, &server->busy);
    uv_prepare_init(&server->loop, &server->turn);
    uv_prepare_start(&server->turn, before_wait);
    uv_check_init(&server->loop, &server->woken);
    uv_check_start(&server->woken, after_wait);
}
