/* The daemon's state. One loop owns all of it, so there are no locks. */
#ifndef TD_DAEMON_STATE_H
#define TD_DAEMON_STATE_H

#include <uv.h>

#include "base/list.h"
#include "base/random.h"
#include "base/table.h"
#include "daemon/figures.h"
#include "daemon/process/config.h"
#include "daemon/process/reclaim.h"
#include "daemon/waits/spin.h"
#include "daemon/waits/waiter.h"
#include "store/store.h"

typedef struct td_connection td_connection;

typedef enum td_line_kind {
    TD_LINE_OF_WRITERS,
    TD_LINE_OF_CONSUMERS,
    TD_LINE_OF_SAMPLERS,
    TD_LINE_KINDS,
} td_line_kind;

typedef struct td_server {
    const td_config *config;
    uv_loop_t loop;
    double started, now; /* `now` is Unix time, read once for every few requests */
    uint64_t request_count, last_connection_id;
    size_t cpu_count, descriptor_limit;
    bool loop_is_open, stopping;
    td_random random;

    /* Each of these shares stops short of the next, so that whatever fills one, the daemon can
     * still be reached, read and emptied. */
    td_budget stored;   /* rows and the catalog */
    td_budget held;     /* what clients may hold for long: rings, waits, large messages */
    td_budget admitted; /* new connections and their feeds */
    td_budget work;     /* calls, and their responses */
    td_budget resting;  /* as `work`: the store's writers, and its records of rows at rest */
    td_budget memory;   /* the whole, whose last part is for visitors and the journal */
    td_reclaim reclaim;
    td_store *store;
    td_durability *durability; /* NULL under --no-persist */
    struct td_grants *grants;  /* NULL without --grants */
    uint64_t grants_epoch;     /* random, and new with each set of them */
    bool serves_backup;        /* no client has changed the backup that it started from */

    /* The ways in which a lower layer calls a higher one. */
    const struct td_handlers *handlers; /* by method */
    void (*close_connection)(td_connection *connection);
    void (*serve_connection)(td_connection *connection);
    void (*dispose)(void *server, void (*release)(void *garbage), void *garbage, size_t size);

    struct ssl_ctx_st *certificate; /* NULL unless a listener speaks TLS */
    td_list listeners, connections, visitors;
    size_t connection_count, visitor_count, unread_descriptors, trays_size, parcels_size;
    td_table bindings;
    struct td_workspace *workspace; /* of the call in progress */

    /* See loop/turn.c. */
    td_list runnable, unsettled;
    uv_prepare_t turn;
    uv_check_t woken;
    uv_idle_t busy;
    uv_timer_t sweep;
    td_spin spin;
    td_connection *mailbox_owner; /* of the one that is open */

    td_list signalled;     /* the conditions whose waiters are due a look */
    td_condition disk;     /* the journal has moved on */
    td_condition room;     /* memory has come free, or an errand has ended */
    uv_timer_t room_timer; /* signals that, since not all memory announces its return */
    size_t garbage_size;   /* out of `memory`, but not yet freed; see calls/jobs.h */
    size_t large_messages_size;
    double large_message_ended;
    struct td_readers *readers;

    /* See calls/watches.c and methods/round.c. */
    td_table watched_names, rounds;
    td_condition watchers, matched_watchers;
    struct td_refused_party *refused_parties; /* newest first; see calls/refused_parties.h */

    /* See calls/lines.h and calls/claims.h. */
    td_table lines[TD_LINE_KINDS], claims;
    td_list open_claims;

    /* See net/shelf.h. */
    struct td_slab *shelf; /* newest first */
    uv_timer_t shelf_timer;

    /* See feeds/. */
    td_list polled_feeds;
    uv_timer_t feed_timer;
    char *records;

    uv_timer_t holder_timer; /* see methods/holders.c */

    /* See methods/expiry.c. */
    uv_timer_t expiry_timer;
    double next_expiry; /* that the timer is set for; 0 while nothing is to expire */

    /* See calls/deleting.h. */
    uv_idle_t deleting;
    bool is_deleting;
    td_connection *deleter; /* NULL for an expiry */

    uv_signal_t terminate, interrupt, hangup;
    uv_timer_t watchdog;

    td_figures figures;
} td_server;

static inline void td_server_stop(td_server *server)
{
    server->stopping = true;
    uv_stop(&server->loop);
}

#endif
