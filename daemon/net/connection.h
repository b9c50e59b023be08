/* One client's connection. */
#ifndef TD_DAEMON_CONNECTION_H
#define TD_DAEMON_CONNECTION_H

#include "daemon/calls/claim.h"
#include "daemon/net/inbox.h"
#include "daemon/net/outbox.h"
#include "daemon/server.h"

struct td_connection {
    td_server *server;
    uint64_t id;
    int fd, events;
    uv_poll_t poll;
    td_list link, work_link, settle_link;
    unsigned references; /* the poll handle's, and one for each job */

    bool local, from_own_user;
    bool trusted; /* local, or it has given the token */
    bool wants_mapped;
    td_error_form error_form;
    bool readable;    /* a read may find bytes, or the end */
    bool hung_up;     /* the poll handle has failed, so reads go on unprompted */
    bool has_backlog; /* it stopped with whole messages or records left */
    bool busy;        /* its latest request is on the pool, and later ones wait */
    bool awaits_disk;
    bool finished; /* it takes no more requests, and closes once its responses have left */
    bool closed;
    bool progressed; /* since the last sweep */
    unsigned stalled_sweeps;

    td_inbox inbox;
    td_outbox outbox;
    uint64_t ticket, sync_ticket; /* what the journal must reach before responses may leave */
    size_t unread_descriptors;

    td_list waiters;
    size_t waiters_size;
    td_claim claim; /* if its requests' ids number its writes */
    struct td_feed *feed;
    bool goal_is_for_message; /* the feed's goal was set after the current message had come */
    struct td_shared_memory *scratch, *mailbox;
    bool asked_by_mailbox;
    uint64_t refusal_count; /* of notifications since the last flush */
    td_error first_refusal;
};

/* Whether it may go on to its next request. */
static inline bool td_connection_is_able(td_connection *connection)
{
    return !connection->finished && !connection->busy && !connection->awaits_disk &&
           !td_outbox_is_full(&connection->outbox);
}

/* On success the connection owns `fd`. */
td_code td_connection_open(td_server *server, int fd, bool local, td_error *err);

/* Tells a client that has no connection why, and closes its socket. */
void td_connection_turn_away(td_server *server, int fd, const td_error *error);

/* Reads and carries out requests, for a fair share of time. */
void td_connection_serve(td_connection *connection);

/* After the journal's write: sends what may leave, and decides what to wait for next. */
void td_connection_settle(td_connection *connection);

/* Ends its waits and removes its temporary buffers. It closes once its responses have left. */
void td_connection_finish(td_connection *connection);

/* Sends an error, with `id` unless that is NULL, and finishes. */
void td_connection_fail(td_connection *connection, const uint32_t *id, const td_error *error);

/* Answers with an error. If even that does not fit in memory, the connection is given up. */
void td_connection_send_error(td_connection *connection, const uint32_t *id, const td_error *error);

/* Keeps a notification's error for the next flush. */
void td_connection_count_refusal(td_connection *connection, const td_error *error);

/* Fails with the first refusal that no flush has reported, of the connection or its feed. */
td_code td_connection_describe_refusals(const td_connection *connection, td_error *err);

/* Whether the client has closed its side, even if we have not read that far. */
bool td_connection_is_abandoned(const td_connection *connection);

/* How many descriptors a response may carry now. */
size_t td_connection_descriptor_room(td_connection *connection);
void td_connection_add_parcel(td_connection *connection, td_parcel *parcel);

/* When the daemon stops: sends what it can without blocking, and returns whether that was all. */
bool td_connection_send_last(td_connection *connection);

/* At once, whatever is unsent. The memory goes with the last reference. */
void td_connection_close(td_connection *connection);
void td_connection_release(td_connection *connection);

#endif
