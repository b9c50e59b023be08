/* Who holds a run, and whether they live. A process that the daemon can see is watched, by marks
 * that outlast a restart. Any other has a lease, which it renews. */
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/socket.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/process.h"
#include "daemon/calls/commit.h"
#include "daemon/calls/permit.h"
#include "daemon/calls/put_off.h"
#include "daemon/feeds/order.h"
#include "daemon/methods/life.h"
#include "daemon/methods/methods.h"

#define LOOK_MS 500

static uint64_t hash_of(td_str text)
{
    return text.size ? XXH3_64bits(text.data, text.size) | 1 : 0;
}

static uint64_t this_boot(void)
{
    static uint64_t boot;
    if (!boot) {
        char text[TD_BOOT_ID_SIZE + 1];
        td_read_boot_id(text);
        boot = hash_of(td_str_from(text));
    }
    return boot;
}

static bool has_died(const td_run_holder *holder)
{
    td_process process;
    if (holder->pid <= 0) {
        return false;
    }
    if (holder->boot != this_boot()) {
        return true;
    }
    if (holder->born && td_process_look(holder->pid, &process)) {
        return process.ended || process.born != holder->born;
    }
    return kill(holder->pid, 0) != 0 && errno == ESRCH;
}

/* Silence is counted in looks, so a daemon that was itself stopped or away blames nobody. */
static bool is_overdue(void *context, const td_run_holder *holder, td_holder_signs *signs)
{
    (void)context;
    signs->silence += LOOK_MS / 1e3;
    return has_died(holder) || (holder->lease && signs->silence > holder->lease);
}

/* For when another comes to hold the run. One that has only lost its connection joins again. */
static bool seems_gone(void *context, const td_run_holder *holder, td_holder_signs *signs)
{
    td_server *server = context;
    if (has_died(holder)) {
        return true;
    }
    if (!holder->lease || !signs->connection) {
        return false;
    }
    TD_LIST_FOREACH (link, &server->connections) {
        const td_connection *connection = TD_OWNER(link, td_connection, link);
        if (connection->id == signs->connection) {
            return td_connection_is_abandoned(connection);
        }
    }
    return true;
}

/* What cannot be recorded now is found again by the next look. */
static void look_at(void *context, td_str run)
{
    td_server *server = context;
    td_change change = td_change_begin(server);
    td_error ignored;
    if (td_prepare_losses(&change, run, is_overdue, &ignored) == TD_OK && change.first &&
        td_commit(server, &change, &ignored) == TD_POSTPONED) {
        td_put_off_nothing(server);
    }
    td_workspace_reset(server->workspace);
}

static void look(uv_timer_t *timer)
{
    td_server *server = timer->loop->data;
    server->now = td_unix_time();
    if (td_store_visit_held(server->store, look_at, server)) {
        uv_timer_start(timer, look, LOOK_MS, 0);
    }
}

void td_holders_watch(td_server *server)
{
    look(&server->holder_timer);
}

static bool is_lost(void *context, const td_run_holder *holder, td_holder_signs *signs)
{
    (void)context, (void)holder, (void)signs;
    return true;
}

static void give_up_on(void *context, td_str run)
{
    td_server *server = context;
    td_change change = td_change_begin(server);
    td_error ignored;
    if (td_prepare_losses(&change, run, is_lost, &ignored) == TD_OK) {
        td_commit_regardless(server, &change);
    }
    td_workspace_reset(server->workspace);
}

void td_holders_give_up(td_server *server, double when)
{
    server->now = when;
    td_store_visit_held(server->store, give_up_on, server);
}

/* The socket names a process. If that was born at another time, it only passes the bytes on. */
static void identify(const td_call *call, td_run_holder *holder)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    td_process process = {0};
    if (!call->connection->local ||
        getsockopt(call->connection->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        return;
    }
    bool seen = td_process_look(peer.pid, &process);
    if (!seen || process.born ==
                     (uint64_t)td_option_int(&call->options, TD_OPT_BORN, (int64_t)process.born)) {
        holder->boot = this_boot();
        holder->pid = peer.pid;
        holder->born = process.born;
    }
}

static td_code read_holding(td_call *call, td_holding *holding, td_error *err)
{
    *holding = (td_holding){.holder.id = (uint64_t)call->arguments[1].integer,
                            .wants_attr = td_option_flag(&call->options, TD_OPT_ATTR, false),
                            .is_gone = seems_gone,
                            .context = call->server};
    return td_call_report(call, &holding->report, err);
}

td_code td_write_hold(td_call *call, td_error *err)
{
    const td_options *given = &call->options;
    td_holding holding;
    TD_TRY(read_holding(call, &holding, err));
    td_run_holder *holder = &holding.holder;
    holder->launch = hash_of(td_option_text(given, TD_OPT_LAUNCH));
    holder->worker = (int32_t)td_option_int(given, TD_OPT_WORKER, 0);
    identify(call, holder);
    if (!holder->born) {
        double lease = ceil(td_option_number(given, TD_OPT_LEASE, TD_DEFAULT_LEASE));
        holder->lease = (uint32_t)TD_MAX(TD_MIN(lease, INT32_MAX), 1);
    }
    holding.renewed_on = td_option_flag(given, TD_OPT_RENEW, false) ? call->connection->id : 0;
    TD_TRY(td_prepare_hold(&call->change, call->arguments[0].text, &holding, err));
    call->change.outcome = holder->lease;
    uv_timer_t *timer = &call->server->holder_timer;
    if (!uv_is_active((uv_handle_t *)timer)) {
        uv_timer_start(timer, look, LOOK_MS, 0);
    }
    return TD_OK;
}

td_code td_write_release(td_call *call, td_error *err)
{
    td_holding holding;
    TD_TRY(read_holding(call, &holding, err));
    return td_prepare_release(&call->change, call->arguments[0].text, &holding, err);
}

static td_code new_run(td_call *call, td_error *err)
{
    const td_options *given = &call->options;
    td_opening opening = {td_option_flag(given, TD_OPT_REPLACE, false),
                          hash_of(td_option_text(given, TD_OPT_LAUNCH)),
                          (int32_t)td_option_int(given, TD_OPT_WORKER, 0)};
    TD_TRY(td_prepare_new_run(&call->change, call->arguments[0].text, &opening, err));
    call->is_audited = call->change.first && call->change.first->type == TD_EFFECT_DELETE;
    return td_permit_numbered_run(call, err);
}

td_code td_write_new_run(td_call *call, td_error *err)
{
    return td_option_flag(&call->options, TD_OPT_REPLACE, false)
               ? td_prepare_after_feeds(call, new_run, TD_STAY_BEHIND, err)
               : new_run(call, err);
}
