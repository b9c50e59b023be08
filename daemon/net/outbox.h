/* What a connection has yet to be sent: small responses in one run of bytes, and workspaces at
 * their places between them. */
#ifndef TD_DAEMON_OUTBOX_H
#define TD_DAEMON_OUTBOX_H

#include "daemon/net/workspace.h"
#include "protocol/tls.h"

typedef struct td_outbox {
    td_bytes bytes;
    size_t sent; /* of `bytes` */
    td_list workspaces;
    size_t workspace_count, workspace_size;
    bool irreplaceable; /* since it was last empty, it has taken rows that left the store */
    bool broken;        /* nobody is reading, so all is thrown away */
} td_outbox;

typedef enum td_sending {
    TD_SENT_ALL,
    TD_SOCKET_IS_FULL,
    TD_SEND_LATER, /* the system is short of something, and no event will say when that ends */
} td_sending;

bool td_outbox_init(td_outbox *outbox, td_budget *budget);
void td_outbox_free(td_outbox *outbox);

static inline size_t td_outbox_size(const td_outbox *outbox)
{
    return outbox->bytes.size - outbox->sent + outbox->workspace_size;
}

/* Whether to take no more requests until some has been sent. If not, an error or a number fits. */
static inline bool td_outbox_is_full(td_outbox *outbox)
{
    return td_outbox_size(outbox) >= 256 * TD_KIB || outbox->workspace_count >= 8 ||
           !td_bytes_reserve(&outbox->bytes, 2 * TD_MESSAGE_MAX);
}

/* Takes over a workspace that has been packed. */
void td_outbox_add(td_outbox *outbox, td_workspace *workspace);

/* `progressed` is set if any bytes left. `tls` is NULL for a plain socket. */
td_sending td_outbox_send(td_outbox *outbox, int fd, td_tls *tls, bool *progressed);

#endif
