#include <stdlib.h>
#include <sys/socket.h>

#include "client/client.h"

td_link *td_pool_take(td_client *client, td_pool pool)
{
    td_list *idle = &client->idle[pool];
    td_lock_take(&client->lock);
    td_list *newest = td_list_empty(idle) ? NULL : idle->previous;
    if (newest) {
        td_list_remove(newest);
        td_list_push(&client->busy, newest);
    }
    td_lock_give(&client->lock);
    if (newest) {
        return TD_OWNER(newest, td_link, node);
    }
    td_link *link = malloc(sizeof *link);
    if (link) {
        td_link_init(link, client);
        td_link_become_new_writer(link);
        td_lock_take(&client->lock);
        td_list_push(&client->busy, &link->node);
        td_lock_give(&client->lock);
    }
    return link;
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

static td_link *take_any_idle(td_client *client)
{
    td_list *node = NULL;
    td_lock_take(&client->lock);
    for (int pool = 0; pool < TD_POOL_COUNT && !node; pool++) {
        node = td_list_pop(&client->idle[pool]);
    }
    if (node) {
        td_list_push(&client->busy, node);
    }
    td_lock_give(&client->lock);
    return node ? TD_OWNER(node, td_link, node) : NULL;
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
    for (td_link *link = take_any_idle(client); link; link = take_any_idle(client)) {
        discard(link);
    }
}
