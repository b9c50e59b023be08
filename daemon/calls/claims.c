#include "daemon/calls/claims.h"

#include "store/loans.h"

#define NUMBER_BITS 53 /* which every language's numbers hold */

static td_str key_of(const int64_t *number)
{
    return (td_str){(const char *)number, sizeof *number};
}

static void expire(td_waiter *lease)
{
    td_claim_void((td_claim *)lease, true);
}

td_claim *td_claim_open(td_connection *connection, td_str name, double lease)
{
    td_server *server = connection->server;
    td_claim *claim = td_alloc(&server->work, sizeof *claim + name.size);
    if (!claim) {
        return NULL;
    }
    *claim = (td_claim){.server = server};
    claim->name = (td_str){memcpy(claim->name_bytes, name.data, name.size), name.size};
    while (!claim->number || td_table_find(&server->claims, key_of(&claim->number))) {
        claim->number = (int64_t)(td_random_next(&server->random) >> (64 - NUMBER_BITS));
    }
    td_table_add(&server->claims, &claim->link, key_of(&claim->number));
    td_list_push(&server->open_claims, &claim->server_link);
    td_list_push(&connection->claims, &claim->connection_link);
    td_waiter_init(&claim->lease, NULL, expire);
    td_waiter_set_deadline(&claim->lease, &server->loop, lease);
    return claim;
}

td_claim *td_claim_find(td_server *server, td_str name, int64_t number)
{
    td_table_link *found = td_table_find(&server->claims, key_of(&number));
    td_claim *claim = found ? TD_OWNER(found, td_claim, link) : NULL;
    return claim && td_str_equal(claim->name, name) ? claim : NULL;
}

static void release(td_waiter *lease)
{
    td_claim *claim = (td_claim *)lease;
    td_free(&claim->server->work, claim, sizeof *claim + claim->name.size);
}

void td_claim_close(td_claim *claim)
{
    td_table_remove(&claim->server->claims, &claim->link);
    td_list_remove(&claim->server_link);
    td_list_remove(&claim->connection_link);
    td_waiter_close(&claim->lease, release);
}

void td_claim_void(td_claim *claim, bool delivered)
{
    td_entry_void_claim(td_store_find(claim->server->store, claim->name), claim->number, delivered);
    td_claim_close(claim);
}

void td_claims_void_all(td_connection *connection)
{
    TD_LIST_FOREACH (link, &connection->claims) {
        td_claim_void(TD_OWNER(link, td_claim, connection_link), true);
    }
}

void td_claims_close_on(td_server *server, td_str name)
{
    TD_LIST_FOREACH (link, &server->open_claims) {
        td_claim *claim = TD_OWNER(link, td_claim, server_link);
        if (td_str_equal(claim->name, name)) {
            td_claim_close(claim);
        }
    }
}
