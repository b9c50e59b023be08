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

td_claim *td_claim_open(td_connection *connection, td_str name, const td_entry *entry, double lease)
{
    td_server *server = connection->server;
    td_claim *claim = td_alloc(&server->work, sizeof *claim + name.size);
    if (!claim) {
        return NULL;
    }
    *claim = (td_claim){.server = server};
    claim->name = (td_str){memcpy(claim->name_bytes, name.data, name.size), name.size};
    claim->key = td_entry_key(entry);
    while (!claim->number || td_table_find(&server->claims, key_of(&claim->number))) {
        claim->number = (int64_t)(td_random_next(&server->random) >> (64 - NUMBER_BITS));
    }
    td_table_add(&server->claims, &claim->link, key_of(&claim->number));
    td_list_push(&connection->claims, &claim->connection_link);
    td_waiter_init(&claim->lease, NULL, expire);
    td_waiter_set_deadline(&claim->lease, &server->loop, lease);
    return claim;
}

/* NULL once the buffer has been deleted. */
static td_entry *entry_of(const td_claim *claim)
{
    return td_store_find_same(claim->server->store, claim->name, claim->key);
}

td_claim *td_claim_find(td_server *server, td_str name, int64_t number, td_entry **entry)
{
    td_table_link *found = td_table_find(&server->claims, key_of(&number));
    td_claim *claim = found ? TD_OWNER(found, td_claim, link) : NULL;
    if (!claim || !td_str_equal(claim->name, name)) {
        return NULL;
    }
    if (!(*entry = entry_of(claim))) {
        td_claim_close(claim);
        return NULL;
    }
    return claim;
}

static void release(td_waiter *lease)
{
    td_claim *claim = (td_claim *)lease;
    td_free(&claim->server->work, claim, sizeof *claim + claim->name.size);
}

void td_claim_close(td_claim *claim)
{
    td_table_remove(&claim->server->claims, &claim->link);
    td_list_remove(&claim->connection_link);
    td_waiter_close(&claim->lease, release);
}

void td_claim_void(td_claim *claim, bool delivered)
{
    td_entry *entry = entry_of(claim);
    if (entry) {
        td_entry_void_claim(entry, claim->number, delivered);
    }
    td_claim_close(claim);
}

void td_claims_void_all(td_connection *connection)
{
    TD_LIST_FOREACH (link, &connection->claims) {
        td_claim_void(TD_OWNER(link, td_claim, connection_link), true);
    }
}
