#include "daemon/calls/refuse.h"

#include "daemon/calls/claims.h"
#include "daemon/calls/waiting.h"
#include "daemon/net/refusals.h"

void td_call_refuse(td_connection *connection, const td_message *message, const td_error *error)
{
    td_error fatal;
    if (message->type == TD_REQUEST && message->has_id) {
        td_connection_send_error(connection, &message->id, error);
    } else if (message->type == TD_NOTIFICATION) {
        td_refusal_count(connection->server, error);
        if (connection->refusal_count++ == 0) {
            connection->first_refusal = *error;
        }
    } else {
        td_error_set(&fatal, TD_ERR_PROTOCOL, "expected a request or a notification");
        td_connection_fail(connection, message->has_id ? &message->id : NULL, &fatal);
    }
}

void td_connection_finish(td_connection *connection)
{
    if (!connection->finished) {
        connection->finished = true;
        td_error cause;
        td_error_set(&cause, TD_ERR_TIMEOUT, "the wait ended because its connection closed");
        td_waiting_calls_give_up(connection, &cause);
        td_claims_void_all(connection);
        td_store_delete_owned(connection->server->store, connection->id);
        td_connection_touch(connection);
    }
}

void td_connection_fail(td_connection *connection, const uint32_t *id, const td_error *error)
{
    td_connection_send_error(connection, id, error);
    td_connection_finish(connection);
}
