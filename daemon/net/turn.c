/* One turn of the loop. Connections are served as their sockets become ready, each for a bounded
 * time, and their writes are staged and applied. Then, once for all of them, the staged records are
 * written, ring space is freed, and the replies leave. */
#include "daemon/net/turn.h"

#include "daemon/calls/waiters.h"
#include "daemon/net/connection.h"
#include "daemon/net/mailbox.h"

#define DIRECT_LOOKS 16 /* between two looks at the other sockets */

void td_turn_schedule(td_connection *connection)
{
    if (!connection->closed) {
        td_list_remove(&connection->work_link);
        td_list_push(&connection->server->runnable, &connection->work_link);
    }
}

void td_turn_touch(td_connection *connection)
{
    if (!connection->closed && td_list_empty(&connection->settle_link)) {
        td_list_push(&connection->server->unsettled, &connection->settle_link);
    }
}

void td_turn_await_disk(td_connection *connection)
{
    connection->awaits_disk = true;
    td_list_remove(&connection->work_link);
    td_list_push(&connection->server->awaiting_disk, &connection->work_link);
}

void td_turn_on_disk_progress(void *context)
{
    td_server *server = context;
    TD_LIST_FOREACH (link, &server->awaiting_disk) {
        TD_OWNER(link, td_connection, work_link)->awaits_disk = false;
    }
    td_list_splice(&server->runnable, &server->awaiting_disk);
}

static void serve_runnable(td_server *server)
{
    td_list due;
    td_list_init(&due);
    td_list_splice(&due, &server->runnable);
    for (td_list *link = NULL; (link = td_list_pop(&due));) {
        td_connection_serve(TD_OWNER(link, td_connection, work_link));
    }
}

static void run_turn(td_server *server)
{
    serve_runnable(server);
    /* Settling may close a connection, which may wake waiters, which may write. */
    do {
        td_waiters_wake(server);
        td_waiters_wake_watchers(server);
        if (server->durability) {
            td_durability_commit(server->durability);
        }
        td_list due;
        td_list_init(&due);
        td_list_splice(&due, &server->unsettled);
        for (td_list *link = NULL; (link = td_list_pop(&due));) {
            td_connection_settle(TD_OWNER(link, td_connection, settle_link));
        }
    } while (!td_list_empty(&server->unsettled) || td_waiters_any_woken(server));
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
        if (!lone || lone->events != UV_READABLE || looks == DIRECT_LOOKS) {
            return true;
        }
        bool expects_mail = server->mailbox_owner == lone && looks % 4 != 3;
        if (!td_mailbox_collect(server, false) && !expects_mail) {
            lone->readable = true;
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
    td_mailbox_collect(server, server->mailbox_owner != td_spin_lone_client(&server->spin));
    run_turn(server);
    /* While an idle handle is active, the loop polls without sleeping. */
    if (!td_list_empty(&server->runnable) || spin(server) || td_mailbox_collect(server, true)) {
        uv_idle_start(&server->busy, do_nothing);
    } else {
        uv_idle_stop(&server->busy);
    }
}

void td_turn_start(td_server *server)
{
    server->spin.allowed = !server->config->no_spin && server->cpu_count > 1;
    uv_idle_init(&server->loop, &server->busy);
    uv_prepare_init(&server->loop, &server->turn);
    uv_prepare_start(&server->turn, before_wait);
}
