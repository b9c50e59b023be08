#include "client/abandoned.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/kept.h"
#include "client/mailbox.h"
#include "client/outdated.h"
#include "client/parcel.h"
#include "client/reply.h"

typedef struct abandoned {
    td_list node;
    td_link *link; /* which stays listed as busy, so that a fork and a close see it */
    td_pool pool;
    uint32_t id;
    td_interest interest;
    td_kept *kept; /* the place for the answer, if it is for keeping */
    bool half_closed;
    bool may_wait; /* and is yet to be cancelled */
    bool claimed;  /* by a thread that is reading from the link, which it does without blocking */
} abandoned;

/* Any daemon ends the waits of a connection that is half closed, so that is the fallback. A cancel
 * must not overtake a request that is still in the mailbox. */
static void withdraw(abandoned *request)
{
    td_link *link = request->link;
    if (!(link->features & TD_FEATURE_CANCEL) || td_mailbox_holds_request(link) ||
        !td_link_cancel(link, request->id)) {
        shutdown(link->fd, SHUT_WR);
        request->half_closed = true;
    }
}

/* For a write or drain, most of which do not wait, and which a half-close could lose. */
static void cancel_if_possible(abandoned *request)
{
    td_link *link = request->link;
    if (request->may_wait && !td_mailbox_holds_request(link)) {
        request->may_wait = false;
        withdraw(request);
    }
}

bool td_abandon(td_link *link, td_pool pool, const td_draft *draft, uint32_t id, bool nowait)
{
    td_client *client = link->client;
    abandoned *request = link->fd >= 0 ? malloc(sizeof *request) : NULL;
    if (!request) {
        return false;
    }
    td_kept *kept = draft->method->flags & TD_CONSUMES ? td_kept_for(draft) : NULL;
    *request = (abandoned){.link = link, .pool = pool, .id = id, .kept = kept};
    request->interest = kept ? TD_FOR_KEEPING : nowait ? TD_FOR_FLUSH : TD_FOR_ORDER;
    if (draft->method->flags & TD_WAITS || draft->method->id == TD_METHOD_COUNT) {
        withdraw(request);
    }
    request->may_wait =
        draft->method->flags & TD_MAY_WAIT && link->features & TD_FEATURE_FLOW && !nowait;
    cancel_if_possible(request);
    td_lock_take(&client->lock);
    td_list_push(&client->abandoned, &request->node);
    client->abandoned_count++;
    client->feed.fast_max = 0; /* no-wait writes must come after it too */
    td_lock_give(&client->lock);
    return true;
}

/* Sets `any` if there is such a request, though another thread may have it. */
static abandoned *claim(td_client *client, unsigned interests, bool *any)
{
    abandoned *found = NULL;
    *any = false;
    td_lock_take(&client->lock);
    TD_LIST_FOREACH (node, &client->abandoned) {
        abandoned *request = TD_OWNER(node, abandoned, node);
        if (request->interest & interests) {
            *any = true;
            if (!request->claimed) {
                request->claimed = true;
                found = request;
                break;
            }
        }
    }
    td_lock_give(&client->lock);
    return found;
}

static void forget(abandoned *request)
{
    td_client *client = request->link->client;
    td_lock_take(&client->lock);
    td_list_remove(&request->node);
    client->abandoned_count--;
    td_lock_give(&client->lock);
    td_link_expect(request->link);
    td_pool_return(request->link, request->pool);
    td_kept_free(request->kept);
    free(request);
}

static td_code read_answer(abandoned *request, td_error *err)
{
    td_link *link = request->link;
    if (!request->kept) {
        msgpack_object unwanted;
        return td_link_result(link, request->id, &unwanted, err);
    }
    td_reply *reply = NULL;
    TD_TRY(td_reply_receive(link, request->id, 0, &reply, err));
    td_kept_add(link->client, request->kept, reply, TD_KEEP_LAST);
    request->kept = NULL;
    return TD_OK;
}

/* Ends a claimed request if its answer has come, or never will. */
static bool collect(abandoned *request)
{
    td_link *link = request->link;
    td_error err;
    cancel_if_possible(request);
    td_code code = td_link_receive_now(link, &err);
    bool lost = code != TD_OK;
    if (!lost && !link->inbox.scanner.complete) {
        return false;
    }
    if (lost) {
        td_error_set(&err, TD_ERR_CONNECTION, "lost the daemon at %s before it answered",
                     link->client->address.text);
        td_outcome_unknown(&err);
    } else {
        code = read_answer(request, &err);
    }
    if (code != TD_OK && request->interest == TD_FOR_FLUSH) {
        td_explain_if_outdated(link, NULL, &err);
        td_nowait_refusal(&err);
        td_error_add_number(&err, "count", 1);
        td_feed_defer(&link->client->feed, &err);
    }
    if (lost || request->half_closed || code == TD_ERR_PROTOCOL || td_is_stopping(code, &err)) {
        td_link_close(link);
    }
    td_parcel_close(link);
    td_stall_end(link->client);
    forget(request);
    return true;
}

/* The claim is given up first, since the hook may use the client. */
static td_code await_bytes(abandoned *request, td_wait *wait, double since, td_error *err)
{
    int fd = fcntl(request->link->fd, F_DUPFD_CLOEXEC, 0);
    td_lock_take(&wait->client->lock);
    request->claimed = false;
    td_lock_give(&wait->client->lock);
    td_code code = td_wait_permit(wait, err);
    code = code == TD_OK ? td_wait_slice(wait, since, fd, err) : code;
    if (fd >= 0) {
        close(fd);
    }
    return code;
}

td_code td_abandoned_await_some(td_wait *wait, unsigned interests, td_error *err)
{
    for (double since = td_monotonic_time();;) {
        bool any = false;
        abandoned *request = claim(wait->client, interests, &any);
        if (!any) {
            return TD_OK;
        }
        if (!request) {
            TD_TRY(td_wait_for_peer(wait, since, err));
            continue;
        }
        size_t received = request->link->inbox.bytes.size;
        if (collect(request)) {
            td_wait_heard(wait);
            continue;
        }
        if (request->link->inbox.bytes.size > received) {
            td_wait_heard(wait);
        }
        TD_TRY(await_bytes(request, wait, since, err));
    }
}

void td_abandoned_lose_interest(td_client *client)
{
    bool any = false;
    for (abandoned *request = NULL; (request = claim(client, TD_FOR_KEEPING, &any));) {
        td_lock_take(&client->lock);
        request->interest = TD_FOR_ORDER;
        request->claimed = false;
        td_lock_give(&client->lock);
    }
}

void td_abandoned_drop(td_client *client)
{
    bool any = false;
    for (abandoned *request = NULL; (request = claim(client, ~0U, &any));) {
        forget(request);
    }
}
