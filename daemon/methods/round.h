/* One round of allreduce: its parties' values are kept until the last has come, then folded. */
#ifndef TD_DAEMON_ROUND_H
#define TD_DAEMON_ROUND_H

#include "daemon/calls/jobs.h"
#include "daemon/calls/waiting.h"
#include "daemon/net/shared_memory.h"

/* What every caller must agree on. */
typedef struct td_round_terms {
    int64_t parties;
    td_op op;
    bool ranked, numbered;
    int64_t number;
} td_round_terms;

typedef struct td_party {
    td_list link;
    td_table_link rank_link;
    td_connection *connection; /* a reference */
    uint32_t id;
    td_waiting_call *waiting; /* until the round is complete */
    bool plain, holds_up_connection, cancelled;
    int64_t rank;
    double weight;
    td_value row;
    td_shared_memory *scratch; /* a reference, if the row lies there */
    size_t scratch_used;       /* by the result */
    td_workspace *response;
} td_party;

typedef struct td_round {
    td_job job;
    td_server *server;
    td_table_link link;
    td_arena arena; /* which holds the round's parties too */
    td_round_terms terms;
    const td_spec *spec;
    td_list parties;
    td_table ranks;
    int64_t count;
    td_value *rows; /* and their weights, in the order of the fold */
    double *weights;
    size_t cost;
    atomic_bool failed; /* `error` is set */
    td_error error;
} td_round;

/* NULL if no round of that name is open. */
td_round *td_round_find(td_server *server, td_str name);
td_code td_round_open(td_server *server, td_str name, const td_round_terms *terms,
                      const td_spec *spec, td_round **round, td_error *err);

/* Adds the caller, as `party` describes it, and answers everyone if it is the last. The row is
 * copied, but for what lies in the connection's scratch memory. A refused first party ends the
 * round. */
td_code td_round_join(td_round *round, td_call *call, const td_party *party, td_error *err);

/* Sets the job that folds a complete round, but for its `done`. */
void td_round_plan_fold(td_round *round);

#endif
