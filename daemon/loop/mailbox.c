#include "daemon/loop/mailbox.h"

#include "daemon/loop/serve.h"
#include "daemon/net/shared_memory.h"
#include "protocol/mailbox.h"

static td_mailbox *mailbox_of(const td_connection *connection)
{
    return (td_mailbox *)connection->mailbox->data;
}

bool td_mailbox_collect(td_server *server, bool close)
{
    td_connection *connection = server->mailbox_owner;
    td_slot *slot = connection ? &mailbox_of(connection)->request : NULL;
    if (!slot || (!close && slot->state != TD_SLOT_FULL)) {
        return false;
    }
    server->mailbox_owner = NULL;
    if (!td_slot_close(slot)) {
        return false;
    }
    size_t size = slot->size; /* read once, since the client can change it */
    if (size > TD_SLOT_ROOM || !td_inbox_add(&connection->inbox, slot->bytes, size)) {
        shutdown(connection->fd, SHUT_RDWR);
    }
    connection->asked_by_mailbox = true;
    td_connection_serve(connection);
    return true;
}

void td_mailbox_deliver(td_connection *connection)
{
    td_server *server = connection->server;
    td_mailbox *box = mailbox_of(connection);
    if (!server->mailbox_owner && td_spin_lone_client(&server->spin) == connection) {
        server->mailbox_owner = connection;
        box->request.state = TD_SLOT_OPEN;
    }
    if (!connection->asked_by_mailbox) {
        return;
    }
    connection->asked_by_mailbox = false;
    td_outbox *outbox = &connection->outbox;
    size_t size = outbox->bytes.size;
    if (outbox->workspace_count || outbox->sent || size > TD_SLOT_ROOM) {
        td_slot_close(&box->response); /* which sends the client to the socket at once */
        return;
    }
    memcpy(box->response.bytes, outbox->bytes.data, size);
    outbox->sent = td_slot_fill(&box->response, (uint32_t)size) ? size : 0;
}
