#include "daemon/calls/binding.h"

td_code td_binding_make(td_binding *binding, td_connection *connection, uint64_t id, td_error *err)
{
    td_server *server = connection->server;
    if (binding->writer && binding->id == id) {
        return TD_OK;
    }
    td_table_link *found = td_table_find(&server->bindings, (td_str){(char *)&id, sizeof id});
    td_connection *older = found ? TD_OWNER(found, td_binding, link)->connection : NULL;
    if (older == connection) {
        return td_fail(err, TD_ERR_INVALID, "a feed needs a writer of its own");
    }
    td_writer *writer = NULL;
    td_store_expire_writers(server->store, server->now);
    TD_TRY(td_writer_attach(server->store, id, &writer, err));
    if (older) {
        server->close_connection(older);
    }
    td_binding_drop(binding);
    *binding = (td_binding){.id = id, .writer = writer, .connection = connection};
    td_table_add(&server->bindings, &binding->link, (td_str){(char *)&binding->id, sizeof id});

    /* What this writer did on its old connection may not have reached the disk yet. */
    if (server->durability && td_writer_state_of(writer)->last) {
        connection->ticket = td_durability_staged(server->durability);
    }
    return TD_OK;
}

void td_binding_drop(td_binding *binding)
{
    if (binding->writer) {
        td_server *server = binding->connection->server;
        td_table_remove(&server->bindings, &binding->link);
        td_writer_detach(server->store, binding->writer);
        binding->writer = NULL;
    }
}
