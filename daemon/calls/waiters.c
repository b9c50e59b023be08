#include "daemon/calls/waiters.h"

#include "base/name.h"

/* The waiters on one name, in order of arrival. */
typedef struct td_queue {
    td_table_link link;
    td_list retries, woken_link;
    bool being_woken;
    char name[];
} queue;

static void free_if_unused(td_server *server, queue *waiting)
{
    if (td_list_empty(&waiting->retries) && !waiting->being_woken) {
        td_list_remove(&waiting->woken_link);
        td_table_remove(&server->queues, &waiting->link);
        td_free(&server->held, waiting, sizeof *waiting + waiting->link.key.size);
    }
}

static void end_retry(td_retry *retry)
{
    td_list_remove(&retry->link);
    if (retry->queue) {
        free_if_unused(retry->waiter.connection->server, retry->queue);
    }
    td_waiter_free(&retry->waiter);
}

static void give_up(td_waiter *waiter, const td_error *error)
{
    td_retry *retry = (td_retry *)waiter;
    td_error named = *error;
    if (retry->queue) {
        td_error_prefix(&named, "\"%.*s\"", TD_STR_ARG(retry->queue->link.key));
    }
    td_connection_send_error(waiter->connection, &waiter->id, &named);
    end_retry(retry);
}

static td_code new_retry(td_call *call, td_retry **made, td_error *err)
{
    td_waiter *waiter = NULL;
    TD_TRY(td_waiter_new(call, sizeof(td_retry) + call->bytes.size, give_up, &waiter, err));
    td_retry *retry = *made = (td_retry *)waiter;
    td_list_init(&retry->link);
    memcpy(retry->bytes, call->bytes.data, call->bytes.size);
    retry->message = (td_str){retry->bytes, call->bytes.size};
    return TD_OK;
}

static queue *queue_for(td_server *server, td_str name)
{
    td_table_link *found = td_table_find(&server->queues, name);
    if (found) {
        return TD_OWNER(found, queue, link);
    }
    queue *made = td_alloc_zeroed(&server->held, sizeof *made + name.size);
    if (made) {
        td_list_init(&made->retries);
        td_list_init(&made->woken_link);
        memcpy(made->name, name.data, name.size);
        td_table_add(&server->queues, &made->link, (td_str){made->name, name.size});
    }
    return made;
}

td_code td_wait_for_name(td_call *call, td_str name, int64_t position, td_error *err)
{
    if (!call->retry) {
        td_retry *retry = NULL;
        if (new_retry(call, &retry, err) != TD_OK) {
            return td_error_prefix(err, "\"%.*s\"", TD_STR_ARG(name));
        }
        retry->position = position;
        retry->queue = queue_for(call->server, name);
        if (!retry->queue) {
            end_retry(retry);
            return td_fail_memory(err);
        }
        td_list_push(&retry->queue->retries, &retry->link);
    }
    call->state = TD_CALL_WAITING;
    return TD_OK;
}

td_code td_wait_for_pattern(td_call *call, td_str pattern, td_error *err)
{
    td_retry *retry = call->retry;
    if (!retry) {
        TD_TRY(new_retry(call, &retry, err));
        if (pattern.data) { /* which lies inside the message */
            retry->pattern =
                (td_str){retry->bytes + (pattern.data - call->bytes.data), pattern.size};
        }
    }
    td_list_push(&call->server->watchers, &retry->link);
    call->state = TD_CALL_WAITING;
    return TD_OK;
}

void td_waiters_touch(void *context, td_str name, bool gone)
{
    td_server *server = context;
    TD_LIST_FOREACH (link, &server->watchers) {
        if (td_pattern_matches(TD_OWNER(link, td_retry, link)->pattern, name)) {
            td_list_remove(link);
            td_list_push(&server->woken_watchers, link);
        }
    }
    td_table_link *found = server->queues.count ? td_table_find(&server->queues, name) : NULL;
    if (!found) {
        return;
    }
    queue *waiting = TD_OWNER(found, queue, link);
    if (td_list_empty(&waiting->woken_link)) {
        td_list_push(&server->woken_queues, &waiting->woken_link);
    }
    if (gone) {
        TD_LIST_FOREACH (link, &waiting->retries) {
            TD_OWNER(link, td_retry, link)->gone = true;
        }
    }
}

static void try_again(td_retry *retry)
{
    if (!td_call_retry(retry->waiter.connection, retry->message, retry)) {
        end_retry(retry);
    }
}

void td_waiters_wake_queues(td_server *server)
{
    /* A stopping daemon might not get the response out, and a `take` would then be lost. */
    for (td_list *woken = NULL; (woken = td_list_pop(&server->woken_queues));) {
        queue *waiting = TD_OWNER(woken, queue, woken_link);
        waiting->being_woken = true;
        TD_LIST_FOREACH (link, &waiting->retries) {
            if (!server->stopping) {
                try_again(TD_OWNER(link, td_retry, link));
            }
        }
        waiting->being_woken = false;
        free_if_unused(server, waiting);
    }
}

void td_waiters_wake_watchers(td_server *server)
{
    for (td_list *link = NULL; (link = td_list_pop(&server->woken_watchers));) {
        try_again(TD_OWNER(link, td_retry, link));
    }
}
