/* A request that has stepped aside, so that later ones overtake it. It ends early at its `timeout`,
 * at `cancel`, and when its connection or the daemon closes. */
#ifndef TD_DAEMON_WAITING_H
#define TD_DAEMON_WAITING_H

#include "daemon/calls/call.h"

typedef struct td_waiting_call td_waiting_call;

/* Answers it with this error, and frees it. */
typedef void td_give_up(td_waiting_call *waiting, const td_error *cause);

struct td_waiting_call {
    td_waiter waiter;
    td_server *server;
    td_connection *connection;
    td_list connection_link;
    uint32_t id;
    double timeout;
    size_t size;
    td_give_up *give_up;
};

/* One that keeps its message, and is carried out again whenever it resumes. */
typedef struct td_retry {
    td_waiting_call waiting;
    td_str message, name; /* `name` is the first argument, if that is one */

    /* For calls/watches.c, and the methods that use it. */
    td_str pattern;
    uint64_t serial; /* the store's, when it began to watch the pattern */
    bool with_runs;
    bool gone;        /* the buffer has been deleted or rewound since it came */
    int64_t position; /* what `tail` fixed on arrival */
    char bytes[];
} td_retry;

/* Allocates `size` zeroed bytes that start with a td_waiting_call, and starts the call's `timeout`.
 * One of 0 is a `timeout` error. */
td_code td_waiting_call_new(td_call *call, size_t size, td_give_up *give_up,
                            td_waiting_call **waiting, td_error *err);
void td_waiting_call_free(td_waiting_call *waiting);

/* Leaves the call undone until the condition reaches the level, and then carries it out afresh, so
 * it must have prepared nothing. A method with TD_WAITS steps aside, as `call->retry`. Any other
 * holds up its connection. */
td_code td_call_wait(td_call *call, td_condition *condition, int64_t level, td_error *err);

/* For text that lies in the message of a call that has stepped aside: its place in the copy. */
td_str td_call_keep(const td_call *call, td_str text);

/* Returns whether a request of that id was waiting. */
bool td_waiting_call_cancel(td_connection *connection, int64_t id);
void td_waiting_calls_give_up(td_connection *connection, const td_error *cause);

/* At a clean stop. */
void td_waiting_calls_stop(td_server *server);

/* Tells a client why its wait has ended. */
void td_wait_send_error(td_connection *connection, uint32_t id, const td_error *error);

#endif
