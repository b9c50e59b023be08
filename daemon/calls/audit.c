#include "daemon/calls/audit.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/name.h"
#include "daemon/log.h"

#define LINES_AT_ONCE 200
#define SECONDS_PER_LINE 0.1
#define COUNTS_MS 10000

typedef struct quoted {
    char text[TD_NAME_MAX + 128];
} quoted;

/* So that no name can pass for the rest of a line, or reorder it on a terminal. */
static quoted quote(td_str name)
{
    quoted result = {"\""};
    size_t size = 1, room = sizeof result.text - sizeof "\\u2028\"...";
    while (name.size > 0 && size < room) {
        uint32_t point = 0;
        size_t width = TD_MAX(td_utf8_next(name, &point), 1);
        char *end = result.text + size;
        size_t left = sizeof result.text - size;
        size +=
            (size_t)(td_is_unprintable(point)
                         ? snprintf(end, left, "\\u%04x", point)
                         : snprintf(end, left, "%s%.*s", point == '"' || point == '\\' ? "\\" : "",
                                    (int)width, name.data));
        name = (td_str){name.data + width, name.size - width};
    }
    snprintf(result.text + size, sizeof result.text - size, "\"%s", name.size ? "..." : "");
    return result;
}

void td_audit_flush(td_server *server)
{
    for (size_t i = 0; i <= TD_UNLOGGED_MAX; i++) {
        td_unlogged *unlogged = &server->figures.unlogged[i];
        if (unlogged->count > 0) {
            td_log("%s made %" PRIu64 " more deletions, rewinds, renames or changes of a ttl, too "
                   "many to log",
                   i < TD_UNLOGGED_MAX ? unlogged->who : "others", unlogged->count);
        }
        unlogged->count = 0;
    }
}

static void on_counts_due(uv_timer_t *timer)
{
    td_audit_flush(timer->loop->data);
}

/* Counts the line if not. */
static bool may_log(td_server *server, const char *who)
{
    td_figures *figures = &server->figures;
    double now = td_monotonic_time();
    double paid_until = TD_MAX(figures->audit_paid_until, now) + SECONDS_PER_LINE;
    if (paid_until - now <= LINES_AT_ONCE * SECONDS_PER_LINE) {
        figures->audit_paid_until = paid_until;
        return true;
    }
    td_unlogged *unlogged = figures->unlogged;
    while (unlogged < figures->unlogged + TD_UNLOGGED_MAX && unlogged->count > 0 &&
           strcmp(unlogged->who, who) != 0) {
        unlogged++;
    }
    snprintf(unlogged->who, sizeof unlogged->who, "%s", who);
    unlogged->count++;
    if (!server->stopping && !uv_is_active((uv_handle_t *)&figures->unlogged_timer)) {
        uv_timer_start(&figures->unlogged_timer, on_counts_due, COUNTS_MS, 0);
    }
    return false;
}

static void log_ttl(const char *who, const char *noun, const quoted *name,
                    const msgpack_object *ttl)
{
    double seconds = 0;
    td_error is_nil;
    if (td_unpack_double(ttl, &seconds, &is_nil) == TD_OK) {
        td_log("%s gave %s%s a ttl of %.10g seconds", who, noun, name->text, seconds);
    } else {
        td_log("%s lifted the ttl of %s%s", who, noun, name->text);
    }
}

static void log_rewind(const char *who, const quoted *run, const td_call *call)
{
    char worker[32] = "";
    if (td_option_given(&call->options, TD_OPT_WORKER)) {
        snprintf(worker, sizeof worker, " for worker %" PRId64,
                 td_option_int(&call->options, TD_OPT_WORKER, 0));
    }
    td_log("%s rewound the run %s to step %" PRId64 "%s, which removed %" PRId64 " row%s", who,
           run->text, call->arguments[1].integer, worker, call->change.outcome,
           call->change.outcome == 1 ? "" : "s");
}

void td_audit_call(const td_call *call)
{
    char who[TD_WHO_MAX + sizeof " (pid 2147483647)"];
    if (!may_log(call->server, td_connection_who(call->connection, who))) {
        return;
    }
    if (call->connection->peer.pid > 0) {
        size_t size = strlen(who);
        snprintf(who + size, sizeof who - size, " (pid %d)", call->connection->peer.pid);
    }
    quoted name = quote(call->arguments[0].text);
    const char *noun = strcmp(call->method->arguments[0].name, "run") == 0 ? "the run " : "";
    switch (call->method->id) {
    case TD_METHOD_RENAME:
    case TD_METHOD_RENAME_RUN:
        td_log("%s renamed %s%s to %s", who, noun, name.text, quote(call->arguments[1].text).text);
        break;
    case TD_METHOD_REWIND:
        log_rewind(who, &name, call);
        break;
    case TD_METHOD_SET_TTL:
    case TD_METHOD_SET_RUN_TTL:
        log_ttl(who, noun, &name, call->arguments[1].object);
        break;
    case TD_METHOD_NEW_RUN:
        td_log("%s replaced %s%s", who, noun, name.text);
        break;
    default:
        td_log("%s deleted %s%s", who, noun, name.text);
    }
}

void td_audit_expiry(td_server *server, const td_expired *expired)
{
    static const char who[] = "the daemon";
    if (may_log(server, who)) {
        td_log("%s deleted %s%s, whose ttl of %.10g seconds had passed", who,
               expired->is_run ? "the run " : "", quote(expired->name).text, expired->ttl);
    }
}
