/* The one road that every write takes once it has been prepared. */
#ifndef TD_DAEMON_COMMIT_H
#define TD_DAEMON_COMMIT_H

#include "daemon/net/connection.h"
#include "daemon/net/refusals.h"
#include "store/effect.h"
#include "store/errand.h"
#include "store/writers.h"

static inline td_change td_change_begin(td_server *server)
{
    td_change change; /* field by field, or compilers build it aside and stall copying it */
    change.store = server->store;
    change.arena = &server->workspace->arena;
    change.now = server->now;
    change.outcome = 0;
    change.first = change.last = NULL;
    change.left_out = NULL;
    return change;
}

/* Whether writers must wait for the condition `disk`. A stop takes what they have left. */
static inline bool td_disk_is_behind(const td_server *server)
{
    return server->durability && td_durability_state(server->durability) == TD_DISK_BEHIND &&
           !server->stopping;
}

/* A read-only daemon still keeps count of its writers, to tell them what it has refused. */
static inline bool td_change_alters_data(const td_change *change)
{
    const td_effect *effect = change->first;
    while (effect && (effect->type == TD_EFFECT_WRITER_MARK || effect->type == TD_EFFECT_WRITER ||
                      effect->type == TD_EFFECT_FORGET_WRITER)) {
        effect = effect->next;
    }
    return effect != NULL;
}

/* Stages the change and applies it, or abandons it, maybe as postponed (store/errand.h). The end of
 * the turn writes it to the journal.
 */
static inline td_code td_commit(td_server *server, td_change *change, td_error *err)
{
    if (TD_UNLIKELY(server->config->read_only) && td_change_alters_data(change)) {
        td_change_abandon(change);
        return td_fail(err, TD_ERR_DENIED, "this daemon is read-only");
    }
    TD_TRY(td_change_admit(change, err));
    if (server->durability && td_durability_stage(server->durability, change, err) != TD_OK) {
        td_change_abandon(change);
        return err->code;
    }
    td_change_apply(change);
    return TD_OK;
}

/* For a change that only keeps count of what was sent, which is true even if the journal cannot
 * take it. No later effect depends on it. */
static inline void td_commit_regardless(td_server *server, td_change *change)
{
    td_error ignored;
    if (server->durability) {
        td_durability_stage(server->durability, change, &ignored);
    }
    td_change_apply(change);
}

/* Before a client's change to a directory that is a backup. On failure it abandons the change. */
td_code td_commit_ends_backup(td_server *server, td_change *change, td_error *err);

/* As td_commit for a client, whose responses then wait for the journal. With a writer, the change
 * counts as its write `number`. */
static inline td_code td_commit_for(td_connection *connection, td_change *change, td_writer *writer,
                                    uint64_t number, td_error *err)
{
    td_durability *durability = connection->server->durability;
    if (writer) {
        TD_TRY(td_prepare_writer_mark(change, writer, number, err));
    }
    if (TD_UNLIKELY(connection->server->serves_backup)) {
        TD_TRY(td_commit_ends_backup(connection->server, change, err));
    }
    uint64_t before = durability ? td_durability_staged(durability) : 0;
    TD_TRY(td_commit(connection->server, change, err));
    uint64_t after = durability ? td_durability_staged(durability) : 0;
    connection->ticket = after == before ? connection->ticket : after;
    return TD_OK;
}

/* The same for a feed's record, which ends at `end`. What it left out counts as a refusal, in the
 * same change, so that no crash parts the two. */
static inline td_code td_commit_record(td_connection *connection, td_change *change,
                                       td_writer *writer, uint64_t end, td_error *err)
{
    if (TD_UNLIKELY(change->left_out != NULL)) {
        TD_TRY(td_prepare_writer_refusal(change, writer, end, change->left_out, err));
        td_refusal_count(connection->server, change->left_out);
        writer = NULL;
    }
    return td_commit_for(connection, change, writer, end, err);
}

#endif
