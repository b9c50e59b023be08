/* The claims that are open. Each belongs to a connection, and the store knows which rows it has. */
#ifndef TD_DAEMON_CLAIMS_H
#define TD_DAEMON_CLAIMS_H

#include "daemon/net/connection.h"

typedef struct td_claim {
    td_waiter lease;
    td_table_link link;
    td_list server_link, connection_link;
    td_server *server;
    int64_t number; /* random, so that none is mistaken for one from before a restart */
    td_str name;
    char name_bytes[];
} td_claim;

/* It is void after `lease` seconds. NULL when memory has run out. */
td_claim *td_claim_open(td_connection *connection, td_str name, double lease);

/* NULL unless such a claim is open on the buffer of this name, which then exists. */
td_claim *td_claim_find(td_server *server, td_str name, int64_t number);

/* For one that has no rows, or no longer. */
void td_claim_close(td_claim *claim);

/* Closes it, and offers its rows again. See td_entry_void_claim. */
void td_claim_void(td_claim *claim, bool delivered);
void td_claims_void_all(td_connection *connection);

/* For a buffer that is being deleted or renamed. It does not call the store. */
void td_claims_close_on(td_server *server, td_str name);

#endif
