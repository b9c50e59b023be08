/* One round of a collective: what its parties give is kept until the last has come, and then all
 * get one result. */
#ifndef TD_DAEMON_ROUND_H
#define TD_DAEMON_ROUND_H

#include "daemon/calls/jobs.h"
#include "daemon/calls/waiting.h"
#include "daemon/net/shared_memory.h"

/* What every caller must agree on. */
typedef struct td_round_terms {
    const td_method *method;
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
    bool gives;                /* or else it only waits for the result */
    td_value row;              /* canonical rows, but in a broadcast the value as it came */
    const td_spec *spec;       /* of the row; if it is not the round's, it is to become that */
    td_shared_memory *scratch; /* a reference, if the row lies there */
    td_workspace *response;    /* has the tray, if the row lies in one */
} td_party;

typedef struct td_round td_round;

/* One that fails, fails the round for all. */
typedef td_code td_round_step(td_round *round, td_error *err);

struct td_round {
    td_job job;
    td_server *server;
    td_table_link link;
    td_arena arena; /* which holds the round's parties too */
    td_round_terms terms;
    const td_spec *spec; /* until a party gives something, that of one that did not */
    td_list parties;
    td_table ranks;
    int64_t count;
    size_t giver_count, cost;

    /* Once it is complete. */
    td_value *rows; /* that were given, and their weights, by rank or else by arrival */
    double *weights;
    td_round_step *conclude; /* packs the responses, after the job's parts and maybe on the pool */
    atomic_bool failed;      /* `error` is set */
    td_error error;

    /* See round_copy.c. */
    td_value result;
    char *numbers;
    td_slab *slab; /* that holds them, if any party maps them */
    struct td_round_piece *pieces;
    size_t piece_count;
};

/* A round's spec at first. */
extern const td_spec td_open_spec;

/* NULL if no round of that name is open. */
td_round *td_round_find(td_server *server, td_str name);
td_code td_round_open(td_server *server, td_str name, const td_round_terms *terms, td_round **round,
                      td_error *err);

/* Adds the caller, as `party` describes it. The row is copied, but for what lies in the
 * connection's scratch memory or a tray. If it is the last, `plan` sets `conclude` and the job's
 * parts, and everyone is answered. A refused first party ends the round. */
td_code td_round_join(td_round *round, td_call *call, const td_party *party, td_round_step *plan,
                      td_error *err);

td_round_step td_round_plan_fold, td_round_plan_copy;

/* A `result` of NULL is nil. */
td_code td_round_pack_reply(const td_round *round, td_party *party, const td_value *result,
                            td_error *err);
td_code td_round_pack_replies(const td_round *round, const td_value *result, td_error *err);

#endif
