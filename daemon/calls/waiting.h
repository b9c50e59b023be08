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
    const td_method *method;
    td_str subject; /* the name that it waits on, if any */
    double since;
    double timeout;
    bool for_room; /* and not for data */
    size_t size;
    td_give_up *give_up;
    const void *errand; /* that alone resumes it; see calls/put_off.c */
};

/* One that keeps its message, and is carried out again whenever it resumes. */
typedef struct td_retry {
    td_waiting_call waiting;
    td_str message, name; /* `name` is the first argument, if that is one */

    /* For calls/lines.c, and the methods that use it. */
    struct td_line *line;
    td_list line_link;
    int64_t rows; /* that a write brings, if that is known */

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
 * it must have prepared nothing. It steps aside, as `call->retry`. */
td_code td_call_wait(td_call *call, td_condition *condition, int64_t level, td_error *err);

/* The first half of that, for a caller that parks it. */
td_code td_call_step_aside(td_call *call, td_error *err);

/* Like td_call_wait, but it holds up its connection, and comes again after `seconds` at the latest.
 */
void td_call_hold_back(td_call *call, td_condition *condition, double seconds);

/* Holds it back, unless it has stepped aside already. */
void td_call_wait_for_disk(td_call *call);

/* `not_found` if its buffer has been deleted or rewound since it stepped aside. */
td_code td_call_check_not_gone(const td_call *call, td_error *err);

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
