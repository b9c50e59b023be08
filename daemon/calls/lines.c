#include "daemon/calls/lines.h"

/* It goes with its last call. */
typedef struct td_line {
    td_condition changed; /* where the first call is parked, unless it waits for something else */
    td_table_link link;
    td_table *table;
    td_server *server;
    td_list calls;
    char name[];
} td_line;

static td_line *find(td_table *table, td_str name)
{
    td_table_link *found = table->count ? td_table_find(table, name) : NULL;
    return found ? TD_OWNER(found, td_line, link) : NULL;
}

static void free_if_empty(td_condition *changed)
{
    td_line *line = (td_line *)changed;
    if (td_list_empty(&line->calls)) {
        td_table_remove(line->table, &line->link);
        td_free(&line->server->held, line, sizeof *line + line->link.key.size);
    }
}

static td_line *start(td_server *server, td_table *table, td_str name)
{
    td_line *line = td_alloc(&server->held, sizeof *line + name.size);
    if (!line) {
        return NULL;
    }
    *line = (td_line){.table = table, .server = server};
    td_condition_init(&line->changed);
    line->changed.on_empty = free_if_empty;
    td_list_init(&line->calls);
    td_table_add(table, &line->link, (td_str){memcpy(line->name, name.data, name.size), name.size});
    return line;
}

static td_retry *first_of(const td_line *line)
{
    return td_list_empty(&line->calls) ? NULL : TD_OWNER(line->calls.next, td_retry, line_link);
}

bool td_line_has_others_ahead(const td_call *call, td_line_kind kind)
{
    const td_line *line = find(&call->server->lines[kind], call->arguments[0].text);
    const td_retry *first = line ? first_of(line) : NULL;
    return first && first != call->retry;
}

td_code td_line_wait(td_call *call, td_line_kind kind, td_error *err)
{
    td_table *table = &call->server->lines[kind];
    td_line *found = find(table, call->arguments[0].text);
    td_line *line = found ? found : start(call->server, table, call->arguments[0].text);
    if (!line) {
        return td_fail_memory(err);
    }
    if (td_call_step_aside(call, err) != TD_OK) {
        if (!found) {
            free_if_empty(&line->changed);
        }
        return err->code;
    }
    td_retry *retry = call->retry;
    if (!retry->line) {
        retry->line = line;
        td_list_push(&line->calls, &retry->line_link);
    }
    if (first_of(line) == retry) {
        td_waiter_park(&retry->waiting.waiter, &line->changed, 0);
    } else {
        td_waiter_unpark(&retry->waiting.waiter);
    }
    return TD_OK;
}

void td_line_leave(td_retry *retry)
{
    td_line *line = retry->line;
    if (!line) {
        return;
    }
    bool was_first = first_of(line) == retry;
    td_list_remove(&retry->line_link);
    td_retry *next = first_of(line);
    if (!next) { /* the line is freed as the last leaves its condition */
        td_waiter_park(&retry->waiting.waiter, &line->changed, 0);
    } else if (was_first) {
        td_waiter_park(&next->waiting.waiter, &line->changed, 0);
        td_condition_signal(&line->changed, &line->server->signalled);
    }
}

void td_lines_on_touch(td_server *server, td_str name, bool gone)
{
    for (td_line_kind kind = 0; kind < TD_LINE_KINDS; kind++) {
        td_line *line = find(&server->lines[kind], name);
        if (line && gone) {
            TD_LIST_FOREACH (link, &line->calls) {
                TD_OWNER(link, td_retry, line_link)->gone = true;
            }
        }
        if (line) {
            td_condition_signal(&line->changed, &server->signalled);
        }
    }
}
