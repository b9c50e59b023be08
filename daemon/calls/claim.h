/* A writer belongs to one connection at a time: the latest that named it. */
#ifndef TD_DAEMON_CLAIM_H
#define TD_DAEMON_CLAIM_H

#include "daemon/server.h"
#include "store/writers.h"

typedef struct td_claim {
    td_table_link link;
    uint64_t id;
    td_writer *writer; /* NULL while there is no claim */
    td_connection *connection;
} td_claim;

/* Closes the connection that had the writer, whose client has evidently given it up. */
td_code td_claim_take(td_claim *claim, td_connection *connection, uint64_t id, td_error *err);
void td_claim_drop(td_claim *claim);

#endif
