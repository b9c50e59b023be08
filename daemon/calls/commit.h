/* The one road that every write takes once it has been prepared. */
#ifndef TD_DAEMON_COMMIT_H
#define TD_DAEMON_COMMIT_H

#include "daemon/net/connection.h"
#include "store/writers.h"

static inline td_change td_change_begin(td_server *server)
{
    return (td_change){.store = server->store, .arena = &server->parcel->arena, .now = server->now};
}

static inline td_disk_state td_server_disk_state(const td_server *server)
{
    return server->durability ? td_durability_state(server->durability) : TD_DISK_READY;
}

/* Stages the change and applies it, or abandons it. The connection's responses then wait for the
 * journal. With a writer, the change counts as its write `number`. */
static inline td_code td_commit(td_connection *connection, td_change *change, td_writer *writer,
                                uint64_t number, td_error *err)
{
    td_durability *durability = connection->server->durability;
    if (writer) {
        TD_TRY(td_prepare_writer_mark(change, writer, number, err));
    }
    if (durability) {
        uint64_t before = td_durability_staged(durability);
        if (td_durability_stage(durability, change, err) != TD_OK) {
            td_change_abandon(change);
            return err->code;
        }
        uint64_t after = td_durability_staged(durability);
        connection->ticket = after == before ? connection->ticket : after;
    }
    td_change_apply(change);
    return TD_OK;
}

#endif
