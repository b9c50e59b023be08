/* The daemon's state. One loop owns all of it, so there are no locks. */
#ifndef TD_DAEMON_SERVER_H
#define TD_DAEMON_SERVER_H

#include <uv.h>

#include "base/list.h"
#include "base/random.h"
#include "base/table.h"
#include "daemon/net/spin.h"
#include "daemon/process/config.h"
#include "store/store.h"

typedef struct td_connection td_connection;

typedef struct td_server {
    const td_config *config;
    uv_loop_t loop;
    double started, now; /* `now` is Unix time, read once for every few requests */
    uint64_t request_count, last_connection_id;
    size_t cpu_count, descriptor_limit;
    bool loop_is_open, stopping;
    td_random random;

    /* `stored` and `held` are shares of `memory`. Rows stop short of what clients may hold, and
     * that stops short of the whole, so a full daemon can still be read and emptied. */
    td_budget memory, stored, held;
    td_store *store;
    td_durability *durability; /* NULL under --no-persist */

    td_list listeners, connections;
    size_t connection_count, unread_descriptors;
    td_table claims;
    struct td_parcel *parcel; /* the memory of the call in progress */

    /* See net/turn.c. */
    td_list runnable, unsettled, awaiting_disk;
    uv_prepare_t turn;
    uv_idle_t busy;
    uv_timer_t sweep;
    td_spin spin;
    td_connection *mailbox_owner; /* of the one that is open */

    /* See calls/waiters.c and methods/allreduce.c. */
    td_table queues, rounds;
    td_list woken_queues, watchers, woken_watchers;

    /* See feeds/. */
    td_list polled_feeds;
    uv_timer_t feed_timer;
    char *records;

    uv_signal_t terminate, interrupt;
    uv_timer_t watchdog;
} td_server;

/* Makes an empty server. td_server_close follows, whether or not this succeeds. */
td_code td_server_open(td_server *server, const td_config *config, td_error *err);

/* Takes the addresses. Clients that connect wait until td_server_run has read the journal. */
td_code td_server_listen(td_server *server, td_error *err);

/* Reads the journal, if there is one, and from then on keeps it. */
td_code td_server_recover(td_server *server, td_error *err);

/* Recovers, and serves until td_server_stop. */
td_code td_server_run(td_server *server, td_error *err);
void td_server_stop(td_server *server);

/* Fails if the journal's last writes did. */
td_code td_server_close(td_server *server, td_error *err);

#endif
