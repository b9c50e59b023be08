/* A forked child must not keep its parent's connections open, or speak as its parent's writers. */
#include <pthread.h>

#include "client/client.h"
#include "client/trays.h"

static pthread_mutex_t clients_mutex = PTHREAD_MUTEX_INITIALIZER;
static td_list clients = {&clients, &clients};

static void each_link_in(td_list *links, void (*visit)(td_link *link))
{
    TD_LIST_FOREACH (node, links) {
        visit(TD_OWNER(node, td_link, node));
    }
}

static void each_link(td_client *client, void (*visit)(td_link *link))
{
    each_link_in(&client->busy, visit);
    for (int pool = 0; pool < TD_POOL_COUNT; pool++) {
        each_link_in(&client->idle[pool], visit);
    }
}

static void before_fork(void)
{
    pthread_mutex_lock(&clients_mutex);
    TD_LIST_FOREACH (node, &clients) {
        td_client *client = TD_OWNER(node, td_client, node);
        td_lock_take(&client->lock);
        each_link(client, td_trays_retire);
    }
}

static void after_fork(void)
{
    TD_LIST_FOREACH (node, &clients) {
        td_lock_give(&TD_OWNER(node, td_client, node)->lock);
    }
    pthread_mutex_unlock(&clients_mutex);
}

static void disown(td_link *link)
{
    td_link_close_locked(link);
    td_link_become_new_writer(link);
}

/* Busy links stay so for good: their threads are gone, and may have left their memory torn. */
static void after_fork_in_child(void)
{
    TD_LIST_FOREACH (node, &clients) {
        td_client *client = TD_OWNER(node, td_client, node);
        client->forks++;
        each_link(client, disown);
        td_list_init(&client->abandoned);
        client->abandoned_count = 0;
        td_stall_end_locked(&client->stall);
        td_feed_disown(&client->feed);
    }
    after_fork();
}

static void install_handlers(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

void td_fork_watch(td_client *client)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
    pthread_mutex_lock(&clients_mutex);
    td_list_push(&clients, &client->node);
    pthread_mutex_unlock(&clients_mutex);
}

void td_fork_unwatch(td_client *client)
{
    pthread_mutex_lock(&clients_mutex);
    td_list_remove(&client->node);
    pthread_mutex_unlock(&clients_mutex);
}
