/* The claims that are open. Each belongs to a connection, and the store knows which rows it has. */
#ifndef TD_DAEMON_CLAIMS_H
#define TD_DAEMON_CLAIMS_H

#include "daemon/net/connection.h"

typedef struct td_claim {
    td_waiter lease;
    td_table_link link;
    td_list connection_link;
    td_server *server;
    int64_t number; /* random, so that none is mistaken for one from before a restart */
    uint64_t key;   /* of its buffer */
    td_str name;
    char name_bytes[];
} td_claim;

/* On this entry, void after `lease` seconds. NULL when memory has run out. */
td_claim *td_claim_open(td_connection *connection, td_str name, const td_entry *entry,
                        double lease);

/* NULL unless such a claim is open on the buffer that has this name now, which is then `entry`. */
td_claim *td_claim_find(td_server *server, td_str name, int64_t number, td_entry **entry);

/* For one that has no rows, or no longer. */
void td_claim_close(td_claim *claim);

/* Closes it, and offers its rows again. See td_entry_void_claim. */
void td_claim_void(td_claim *claim, bool delivered);
void td_claims_void_all(td_connection *connection);

#endif
