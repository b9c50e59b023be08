/* One request, from its message to its response. The dispatcher checks the arguments and options
 * against the method's row, commits what the method prepared, and sends the result or the error. */
#ifndef TD_DAEMON_CALL_H
#define TD_DAEMON_CALL_H

#include "daemon/net/connection.h"
#include "protocol/methods.h"
#include "store/write.h"

#define TD_QUICK_MESSAGE_SIZE (4 * TD_KIB)

typedef struct td_call td_call;
typedef td_code td_handler(td_call *call, td_error *err);

/* What the daemon does for a method. Each is optional. */
typedef struct td_handlers {
    td_handler *prepare; /* fills `call->change` */
    td_handler *answer;  /* gives the result, which is nil without it, once the change is applied */
} td_handlers;

typedef enum td_call_state {
    TD_CALL_UNANSWERED,
    TD_CALL_PACKING,      /* straight into the outbox */
    TD_CALL_IN_WORKSPACE, /* the server's workspace holds the response */
    TD_CALL_WAITING,      /* it has stepped aside, and will be tried again */
    TD_CALL_HELD_BACK,    /* its connection, maybe parked, will bring the same message again */
    TD_CALL_HANDED_ON,    /* something else will answer it */
} td_call_state;

/* Takes back what a call did on the strength of an answer that then failed. */
typedef struct td_undo {
    void (*run)(struct td_undo *undo, td_server *server);
} td_undo;

struct td_call {
    td_server *server;
    td_connection *connection;
    td_store *store;
    const td_limits *limits;
    td_arena *arena;

    const td_method *method;
    const td_handlers *handlers;
    td_str bytes;       /* the whole message */
    size_t staged_size; /* see calls/scratch.h */
    uint32_t id;
    bool notification;
    td_writer *writer; /* if its writes are numbered */
    uint64_t number;
    struct td_retry *retry; /* if it has waited, and is being tried again */
    td_undo *undo;          /* optional; it lies in the arena */

    td_call_state state;
    bool applied;
    bool is_audited;          /* see calls/audit.h */
    double began;             /* see calls/timing.h */
    bool is_large;            /* its message, or the parcel that it uses */
    struct td_chores *chores; /* see calls/large_write.h */
    td_change change;
    td_parameter arguments[TD_ARGUMENTS_MAX];
    td_options options;
    td_packer packer;
};

static inline bool td_call_is_small_write(const td_call *call)
{
    td_method_id id = call->method->id;
    return (id == TD_METHOD_APPEND || id == TD_METHOD_LOG || id == TD_METHOD_ACCUMULATE) &&
           call->bytes.size + call->staged_size < TD_QUICK_MESSAGE_SIZE;
}

typedef enum td_call_outcome {
    TD_CALL_WAS_QUICK,
    TD_CALL_TOOK_TIME,
    TD_CALL_COMES_AGAIN,
} td_call_outcome;

/* Carries out a whole message from the connection's socket. */
td_call_outcome td_call_dispatch(td_connection *connection, const char *data,
                                 const td_scanner *scanner);

/* Carries out a feed's record that holds a notification, unless that parks the connection. */
td_code td_call_from_feed(td_connection *connection, td_str bytes, td_writer *writer,
                          uint64_t number, td_error *err);

/* Tries a waiting request again, and returns whether it still waits. */
bool td_call_retry(td_connection *connection, uint32_t id, td_str bytes, struct td_retry *retry);

/* Starts a response. The method packs the result next. */
td_packer *td_call_reply(td_call *call);

/* Takes the call's memory over, so that it outlives the call. */
td_code td_call_take_workspace(td_call *call, td_workspace **workspace, td_error *err);

#endif
