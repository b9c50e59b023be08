/* One client's connection: its state, and how responses get into its outbox. */
#ifndef TD_DAEMON_CONNECTION_H
#define TD_DAEMON_CONNECTION_H

#include "daemon/access/rights.h"
#include "daemon/net/inbox.h"
#include "daemon/net/outbox.h"
#include "daemon/state.h"
#include "store/writers.h"

/* A writer belongs to one connection at a time: the latest that named it. See calls/binding.h. */
typedef struct td_binding {
    td_table_link link;
    uint64_t id;
    td_writer *writer; /* NULL while there is none */
    td_connection *connection;
} td_binding;

/* Starts a method's record of how far it has got with a message that takes several turns. */
typedef struct td_steps {
    size_t size;
    void (*end)(struct td_steps *steps, td_server *server); /* frees what the record owns */
} td_steps;

/* The latest call that was permitted, if the same would be again. See calls/permit.h. */
typedef struct td_precedent {
    const void *method;
    size_t size;
    char name[80];
} td_precedent;

struct td_connection {
    td_server *server;
    uint64_t id;
    int fd, events;
    td_tls *tls; /* NULL on a plain socket */
    uv_poll_t poll;
    td_list link, work_link, settle_link;
    unsigned references; /* its own two handles', and one for each job */
    td_budget budget;    /* of its inbox and outbox */

    /* See net/admission.h. */
    td_list visitor_link;
    uint64_t opened_ms;
    bool has_asked;

    struct ucred peer; /* if it is local; its pid is 0 if that cannot be seen from here */
    bool local, from_own_user;
    bool trusted; /* it has some right, as a local client or by its token */
    td_rights rights;
    td_precedent precedent;
    bool wants_mapped, wants_files, wants_bundles;
    td_error_form error_form;
    bool readable;    /* a read may find bytes, or the end */
    bool hung_up;     /* the poll handle has failed, so reads go on unprompted */
    bool has_backlog; /* it stopped with whole messages or records left */
    bool busy;        /* its latest request is on the pool, and later ones wait */
    bool storing;     /* the same for a large write or its parcel, and responses wait too */
    bool half_closed; /* the client sends no more, but may still read */
    atomic_bool gone; /* nobody will read a response, so work on the pool stops */
    bool finished;    /* it takes no more requests, and closes once its responses have left */
    bool closed;
    bool progressed; /* since the last sweep */
    unsigned stalled_sweeps;
    td_waiter waiter; /* while it is parked, its messages and records keep their order */

    /* See calls/put_off.c. */
    bool has_answers;
    double short_of_memory_since, queuing_since;
    size_t large_message_size;

    double awaits_feeds_until; /* of the current message or record; see feeds/order.c */

    /* See calls/timing.h and methods/reports.c. */
    double call_began; /* if the current message has been tried before */
    double last_served;
    uint64_t request_count, received_size;

    td_steps *steps; /* of the current message, or NULL */
    td_inbox inbox;
    td_outbox outbox;
    uint64_t ticket, sync_ticket; /* what the journal must reach before responses may leave */
    size_t unread_descriptors;

    td_list views; /* that it has pinned */
    td_list claims;
    td_list waiting_calls;
    size_t waiting_size;
    td_binding binding; /* if its requests' ids number its writes */
    struct td_feed_reader *feed;
    bool goal_is_for_message; /* the feed's goal was set after the current message had come */
    bool asked_by_mailbox;
    struct td_shared_memory *scratch, *mailbox;
    td_trays *trays;
    struct td_parcel *parcel;
    uint64_t refusal_count; /* of notifications since the last flush */
    td_error first_refusal;
};

#define TD_CONNECTION_HANDLES 2

static inline bool td_connection_is_parked(const td_connection *connection)
{
    return connection->waiter.condition != NULL;
}

/* Whether it may go on to its next request. */
static inline bool td_connection_is_able(td_connection *connection)
{
    return !connection->finished && !connection->busy && !connection->storing &&
           !td_connection_is_parked(connection) && !td_outbox_is_full(&connection->outbox);
}

/* Who is at the other end, for a log or a listing: "uid 1000" or "10.0.0.7:41830", after the name
 * of its grant if it has one. It is printable ASCII, and never a token. Returns `text`. */
const char *td_connection_who(const td_connection *connection, char text[TD_WHO_MAX]);

/* The record for its current message: `size` bytes, zeroed at first. NULL if memory has run out. */
void *td_connection_steps(td_connection *connection, size_t size,
                          void (*end)(td_steps *steps, td_server *server));

/* Once its message has been dealt with, or it closes. */
void td_connection_end_steps(td_connection *connection);

/* With one reference, and in no list. NULL if memory has run out. */
td_connection *td_connection_new(td_server *server, int fd, const td_address *at, bool visitor);

/* The memory goes with the last reference. */
void td_connection_release(td_connection *connection);

/* It has work that no event on its socket will announce. */
void td_connection_schedule(td_connection *connection);

/* Something has happened to it, so the end of this turn looks at it. */
void td_connection_touch(td_connection *connection);

/* Holds back its current message or record, and all after it. They are served again once the
 * condition is signalled, or after so many seconds. */
void td_connection_park(td_connection *connection, td_condition *condition, double seconds);

/* Answers with an error. If even that does not fit in memory, the connection is given up. */
void td_connection_send_error(td_connection *connection, const uint32_t *id, const td_error *error);

/* Tells a client that has no connection why, and closes its socket. */
void td_connection_turn_away(td_server *server, int fd, const td_error *error);

/* Takes over a workspace that holds a packed response. */
void td_connection_add_workspace(td_connection *connection, td_workspace *workspace);

/* Whether the client has closed its side, even if we have not read that far. */
bool td_connection_is_abandoned(const td_connection *connection);

/* How many descriptors a response may carry now. */
size_t td_connection_descriptor_room(td_connection *connection);
void td_connection_forget_descriptors(td_connection *connection);

#endif
