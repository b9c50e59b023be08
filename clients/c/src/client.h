/* A client is a pool of links for requests, and a feed for no-wait writes. */
#ifndef TD_CLIENT_CLIENT_H
#define TD_CLIENT_CLIENT_H

#include "client/feed.h"
#include "client/link.h"
#include "client/lock.h"
#include "client/stall.h"
#include "protocol/places.h"

typedef enum td_pool {
    TD_POOL_GENERAL,
    /* Links that made temporary buffers. Ending a wait may close its link, so none waits here. */
    TD_POOL_KEEPERS,
    /* Links that pinned views. Even a read that is interrupted closes its link. */
    TD_POOL_VIEWS,
    /* Links with a claim, which is void if they close. Each is taken only to end its own. */
    TD_POOL_CLAIMS,
    TD_POOL_COUNT,
} td_pool;

struct td_client {
    atomic_size_t references;
    td_list node; /* among the process's clients */
    unsigned forks;

    td_address address;
    char *token, *tls_ca, *daemon_program;
    double retry, deadline;
    bool is_default, autostart;
    bool (*interrupted)(void *context);
    void *context;

    atomic_bool closed;
    atomic_bool reached;       /* a daemon has answered, at some time */
    atomic_bool shut_down;     /* by this client, and none has answered since */
    bool waits_once;           /* see td_client_follow */
    atomic_bool gave_up;       /* it waits once, has done so, and no daemon has answered since */
    atomic_size_t max_message; /* of the daemon that last answered */
    atomic_uint features;      /* of the same */
    atomic_uint feed_answers; /* counts them, as a sign of life for the threads that wait in line */

    td_lock lock; /* of these lists, of each link's `fd`, and of the feed's refusal */
    td_list idle[TD_POOL_COUNT], busy, spare_drafts;
    td_list abandoned, kept; /* see abandoned.h and kept.h */
    atomic_size_t abandoned_count, kept_count;
    td_stall stall;

    td_feed feed;
};

static inline td_code td_client_check_open(const td_client *client, td_error *err)
{
    return client->closed ? td_fail(err, TD_ERR_CONNECTION, "the client is closed") : TD_OK;
}

/* A link, connected or not, for this thread alone. NULL if memory has run out. */
td_link *td_pool_take(td_client *client, td_pool pool);
void td_pool_return(td_link *link, td_pool pool);

/* The link that has this claim, or NULL. */
td_link *td_pool_take_claim(td_client *client, int64_t claim);

/* Retires the idle links that hold nothing in the daemon. Never blocks. */
void td_pool_rest(td_client *client);

/* Retires idle links, and ends the waits on busy ones. */
void td_pool_close(td_client *client);

/* Makes a client known, or no longer known, to the handlers that run at fork. */
void td_fork_watch(td_client *client);
void td_fork_unwatch(td_client *client);

/* The public name for a MessagePack object. */
static inline const td_item *td_item_of(const msgpack_object *object)
{
    return (const td_item *)object;
}

static inline const msgpack_object *td_object_of(const td_item *item)
{
    return (const msgpack_object *)item;
}

#endif
