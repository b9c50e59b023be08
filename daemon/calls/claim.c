#include "daemon/calls/claim.h"

#include "daemon/net/connection.h"

td_code td_claim_take(td_claim *claim, td_connection *connection, uint64_t id, td_error *err)
{
    td_server *server = connection->server;
    if (claim->writer && claim->id == id) {
        return TD_OK;
    }
    td_table_link *found = td_table_find(&server->claims, (td_str){(char *)&id, sizeof id});
    td_connection *older = found ? TD_OWNER(found, td_claim, link)->connection : NULL;
    if (older == connection) {
        return td_fail(err, TD_ERR_INVALID, "a feed needs a writer of its own");
    }
    td_writer *writer = NULL;
    td_store_expire_writers(server->store, server->now);
    TD_TRY(td_writer_attach(server->store, id, &writer, err));
    if (older) {
        td_connection_close(older);
    }
    td_claim_drop(claim);
    *claim = (td_claim){.id = id, .writer = writer, .connection = connection};
    td_table_add(&server->claims, &claim->link, (td_str){(char *)&claim->id, sizeof id});

    /* What this writer did on its old connection may not have reached the disk yet. */
    if (server->durability && td_writer_state_of(writer)->last) {
        connection->ticket = td_durability_staged(server->durability);
    }
    return TD_OK;
}

void td_claim_drop(td_claim *claim)
{
    if (claim->writer) {
        td_server *server = claim->connection->server;
        td_table_remove(&server->claims, &claim->link);
        td_writer_detach(server->store, claim->writer);
        claim->writer = NULL;
    }
}
