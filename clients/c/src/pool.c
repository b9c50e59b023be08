#include <stdlib.h>
#include <sys/socket.h>

#include "client/client.h"

static inline td_link *take_idle(td_client *client, td_pool pool)
{
    td_list *idle = &client->idle[pool];
    td_lock_take(&client->lock);
    td_list *newest = td_list_empty(idle) ? NULL : idle->previous;
    if (newest) {
        td_list_remove(newest);
        td_list_push(&client->busy, newest);
    }
    td_lock_give(&client->lock);
    return newest ? TD_OWNER(newest, td_link, node) : NULL;
}

td_link *td_pool_take(td_client *client, td_pool pool)
{
    td_link *link = take_idle(client, pool);
    if (link) {
        return link;
    }
    link = malloc(sizeof *link);
    if (link) {
        td_link_init(link, client);
        td_link_become_new_writer(link);
        td_lock_take(&client->lock);
        td_list_push(&client->busy, &link->node);
        td_lock_give(&client->lock);
    }
    return link;
}

td_link *td_pool_take_claim(td_client *client, int64_t claim)
{
    td_link *found = NULL;
    td_lock_take(&client->lock);
    TD_LIST_FOREACH (node, &client->idle[TD_POOL_CLAIMS]) {
        if (TD_OWNER(node, td_link, node)->claim == claim) {
            found = TD_OWNER(node, td_link, node);
            td_list_remove(node);
            td_list_push(&client->busy, node);
            break;
        }
    }
    td_lock_give(&client->lock);
    return found;
}

/* It stays listed as busy until it is closed, for the sake of a fork meanwhile. */
static void discard(td_link *link)
{
    td_link_retire(link);
    td_lock_take(&link->client->lock);
    td_list_remove(&link->node);
    td_lock_give(&link->client->lock);
    td_link_free(link);
    free(link);
}

void td_pool_return(td_link *link, td_pool pool)
{
    td_client *client = link->client;
    td_lock_take(&client->lock);
    bool kept = !client->closed;
    if (kept) {
        td_list_remove(&link->node);
        td_list_push(&client->idle[pool], &link->node);
    }
    td_lock_give(&client->lock);
    if (!kept) {
        discard(link);
    }
}

static void discard_idle(td_client *client, td_pool pool)
{
    for (td_link *link = take_idle(client, pool); link; link = take_idle(client, pool)) {
        discard(link);
    }
}

void td_pool_rest(td_client *client)
{
    discard_idle(client, TD_POOL_GENERAL);
}

void td_pool_close(td_client *client)
{
    /* After a half-close the daemon still answers what it has done, so nothing taken is lost. */
    td_lock_take(&client->lock);
    TD_LIST_FOREACH (node, &client->busy) {
        int fd = TD_OWNER(node, td_link, node)->fd;
        if (fd >= 0) {
            shutdown(fd, SHUT_WR);
        }
    }
    td_lock_give(&client->lock);
    for (int pool = 0; pool < TD_POOL_COUNT; pool++) {
        discard_idle(client, pool);
    }
}
