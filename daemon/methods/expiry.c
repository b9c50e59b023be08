/* Giving a ttl, and the timer that deletes what has outlived its ttl. */
#include <math.h>

#include "base/clock.h"
#include "base/name.h"
#include "daemon/calls/audit.h"
#include "daemon/calls/commit.h"
#include "daemon/calls/deleting.h"
#include "daemon/calls/parameters.h"
#include "daemon/calls/put_off.h"
#include "daemon/calls/watches.h"
#include "daemon/methods/methods.h"
#include "store/expiry.h"
#include "store/runs.h"

#define SHARE_SECONDS 1e-3
#define LONGEST_SLEEP_SECONDS 60.0 /* the clock may be set, or the machine suspended */

/* 0 for nil. */
static td_code read_ttl(const td_call *call, double *seconds, td_error *err)
{
    const msgpack_object *given = call->arguments[1].object;
    td_setting ttl = {.given = given->type != MSGPACK_OBJECT_NIL};
    if (ttl.given && (td_unpack_double(given, &ttl.number, err) != TD_OK ||
                      td_setting_check(TD_SETTING_TTL, &ttl, err) != TD_OK)) {
        return td_error_prefix(err, "%s: ttl", call->method->name.data);
    }
    *seconds = ttl.number;
    return TD_OK;
}

td_code td_write_set_ttl(td_call *call, td_error *err)
{
    double ttl = 0;
    td_entry *entry = NULL;
    TD_TRY(read_ttl(call, &ttl, err));
    TD_TRY(td_call_entry(call, TD_ALL_KINDS, &entry, err));
    call->is_audited = ttl != td_entry_settings(entry)->ttl.number;
    return td_prepare_set_ttl(&call->change, entry, ttl, err);
}

td_code td_write_set_run_ttl(td_call *call, td_error *err)
{
    double ttl = 0;
    td_run_info run;
    TD_TRY(read_ttl(call, &ttl, err));
    TD_TRY(td_store_run(call->store, call->arguments[0].text, &run, err));
    call->is_audited = ttl != run.ttl;
    return td_prepare_set_run_ttl(&call->change, run.name, ttl, err);
}

bool td_call_spares(td_call *call, bool is_run)
{
    return td_option_given(&call->options, TD_OPT_UNTIL) &&
           !td_store_is_idle(call->store, call->arguments[0].text, is_run,
                             td_option_number(&call->options, TD_OPT_UNTIL, 0));
}

static void delete_expired(td_server *server, td_expired expired)
{
    char name[TD_NAME_MAX];
    expired.name.data = memcpy(name, expired.name.data, expired.name.size);
    td_change change = td_change_begin(server);
    td_error err;
    td_code code = expired.is_run ? td_deleting_prepare(server, &change, expired.name, &err)
                                  : td_prepare_delete(&change, expired.name, &err);
    code = code == TD_OK ? td_commit(server, &change, &err) : code;
    if (code == TD_OK) {
        td_audit_expiry(server, &expired);
        td_deleting_go_on(server, NULL);
    } else if (code == TD_POSTPONED) {
        td_put_off_nothing(server);
    }
    td_workspace_reset(server->workspace);
    td_wake_waiters(server);
}

static void look(uv_timer_t *timer)
{
    td_server *server = timer->loop->data;
    server->now = td_unix_time();
    double start = td_monotonic_time(), opened = server->now - (start - server->started);
    while (!server->stopping && !server->is_deleting &&
           td_store_next_expiry(server->store) <= server->now &&
           td_monotonic_time() < start + SHARE_SECONDS) {
        td_expired expired;
        if (td_store_look_for_expired(server->store, server->now, opened, &expired)) {
            delete_expired(server, expired);
        }
    }
    server->next_expiry = INFINITY;
    td_expiry_on_ttl(server, td_store_next_expiry(server->store));
}

void td_expiry_on_ttl(void *context, double due)
{
    td_server *server = context;
    if (due < server->next_expiry && !server->stopping) {
        server->next_expiry = due;
        double seconds = TD_MAX(TD_MIN(due - server->now, LONGEST_SLEEP_SECONDS), 0);
        uv_timer_start(&server->expiry_timer, look, (uint64_t)(seconds * 1e3) + 1, 0);
    }
}

void td_expiry_watch(td_server *server)
{
    /* Whoever restores a backup wants what is in it, and it may be the only copy. */
    if (server->serves_backup) {
        td_store_put_off_expiries(server->store, td_unix_time());
    }
    look(&server->expiry_timer);
}
