#include "daemon/calls/watches.h"

#include "base/name.h"
#include "daemon/calls/claims.h"
#include "daemon/calls/lines.h"
#include "store/changes.h"

/* It goes with its last waiter. */
typedef struct watched_name {
    td_condition condition;
    td_table_link link;
    td_server *server;
    char name[];
} watched_name;

static int64_t measure(const td_condition *condition)
{
    const watched_name *watched = (const watched_name *)condition;
    const td_entry *entry = td_store_find(watched->server->store, watched->link.key);
    return entry ? td_entry_progress(entry) : 0;
}

static void unwatch(td_condition *condition)
{
    watched_name *watched = (watched_name *)condition;
    td_table_remove(&watched->server->watched_names, &watched->link);
    td_free(&watched->server->held, watched, sizeof *watched + watched->link.key.size);
}

static td_condition *find(td_server *server, td_str name)
{
    td_table *table = &server->watched_names;
    td_table_link *found = table->count ? td_table_find(table, name) : NULL;
    return found ? &TD_OWNER(found, watched_name, link)->condition : NULL;
}

static td_condition *watch(td_server *server, td_str name)
{
    watched_name *made = td_alloc(&server->held, sizeof *made + name.size);
    if (!made) {
        return NULL;
    }
    td_condition_init(&made->condition);
    made->condition.measure = measure;
    made->condition.on_empty = unwatch;
    made->server = server;
    memcpy(made->name, name.data, name.size);
    td_table_add(&server->watched_names, &made->link, (td_str){made->name, name.size});
    return &made->condition;
}

td_code td_wait_for_name(td_call *call, int64_t level, td_error *err)
{
    td_str name = call->arguments[0].text;
    td_condition *found = find(call->server, name);
    td_condition *condition = found ? found : watch(call->server, name);
    if (!condition) {
        return td_fail_memory(err);
    }
    td_code code = td_call_wait(call, condition, level, err);
    if (code != TD_OK && !found) {
        unwatch(condition);
    }
    return code;
}

void td_watches_on_touch(void *context, td_str name, bool gone)
{
    td_server *server = context;
    td_lines_on_touch(server, name, gone);
    if (gone) {
        td_claims_close_on(server, name);
    }
    td_condition *condition = find(server, name);
    if (!condition) {
        return;
    }
    if (gone) {
        TD_LIST_FOREACH (link, &condition->waiters) {
            td_waiter *waiter = TD_OWNER(link, td_waiter, link);
            ((td_retry *)waiter)->gone = true;
            td_waiter_park(waiter, condition, 0);
        }
    }
    td_condition_signal(condition, &server->signalled);
}

td_code td_wait_for_pattern(td_call *call, td_str pattern, bool with_runs, td_error *err)
{
    TD_TRY(td_call_wait(call, &call->server->watchers, 0, err));
    call->retry->pattern = td_call_keep(call, pattern);
    call->retry->with_runs = with_runs;
    call->retry->serial = td_store_serial(call->store);
    return TD_OK;
}

void td_watches_wake_patterns(td_server *server)
{
    TD_LIST_FOREACH (link, &server->watchers.waiters) {
        td_waiter_park(TD_OWNER(link, td_waiter, link), &server->matched_watchers, 0);
    }
}

/* A watcher that was there at this name's last change did not match it then, or it would have left.
 * So only the newer ones are tried, and each pattern meets each name once. */
void td_watches_on_change(void *context, td_str name, bool is_run, uint64_t serial_before)
{
    td_server *server = context;
    const td_list *watchers = &server->watchers.waiters;
    for (td_list *link = watchers->previous, *older = NULL; link != watchers; link = older) {
        td_retry *watcher = (td_retry *)TD_OWNER(link, td_waiter, link);
        if (watcher->serial < serial_before) {
            return;
        }
        older = link->previous;
        if ((watcher->with_runs || !is_run) && td_pattern_matches(watcher->pattern, name) &&
            td_rights_allow(&watcher->waiting.connection->rights, TD_READ, name, is_run)) {
            td_waiter_park(&watcher->waiting.waiter, &server->matched_watchers, 0);
        }
    }
}
