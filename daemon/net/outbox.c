#include "daemon/net/outbox.h"

#include <errno.h>

#define FIRST_SIZE (4 * TD_KIB)
#define MOST_KEPT (64 * TD_KIB)
#define MOST_PER_TURN TD_MIB /* a fast reader would otherwise hold the loop */

bool td_outbox_init(td_outbox *outbox, td_budget *budget)
{
    *outbox = (td_outbox){.bytes.budget = budget};
    td_list_init(&outbox->workspaces);
    return td_bytes_resize(&outbox->bytes, FIRST_SIZE);
}

static td_workspace *first_workspace(const td_outbox *outbox)
{
    return outbox->workspace_count ? TD_OWNER(outbox->workspaces.next, td_workspace, link) : NULL;
}

static void drop_first_workspace(td_outbox *outbox)
{
    td_workspace *workspace = TD_OWNER(td_list_pop(&outbox->workspaces), td_workspace, link);
    outbox->workspace_count--;
    outbox->workspace_size -= workspace->size;
    td_workspace_free(workspace);
}

static void clear(td_outbox *outbox)
{
    while (outbox->workspace_count) {
        drop_first_workspace(outbox);
    }
    outbox->bytes.size = outbox->sent = 0;
    outbox->irreplaceable = false;
    if (outbox->bytes.capacity > MOST_KEPT) {
        td_bytes_resize(&outbox->bytes, MOST_KEPT);
    }
}

void td_outbox_free(td_outbox *outbox)
{
    clear(outbox);
    td_bytes_free(&outbox->bytes);
}

void td_outbox_add(td_outbox *outbox, td_workspace *workspace)
{
    workspace->position = outbox->bytes.size;
    td_list_push(&outbox->workspaces, &workspace->link);
    outbox->workspace_count++;
    outbox->workspace_size += workspace->size;
}

static ssize_t send_workspace(td_outbox *outbox, td_workspace *workspace, int fd, td_tls *tls)
{
    ssize_t sent = tls ? td_tls_send(tls, &workspace->pieces, &workspace->piece_count)
                       : td_send_pieces(fd, &workspace->pieces, &workspace->piece_count,
                                        workspace->descriptors, workspace->descriptor_count);
    if (sent <= 0) {
        return sent;
    }
    workspace->descriptor_count = 0;
    workspace->size -= (size_t)sent;
    outbox->workspace_size -= (size_t)sent;
    if (workspace->size == 0) {
        drop_first_workspace(outbox);
    }
    return sent;
}

static ssize_t send_next(td_outbox *outbox, int fd, td_tls *tls)
{
    td_workspace *workspace = first_workspace(outbox);
    size_t end = workspace ? workspace->position : outbox->bytes.size;
    if (workspace && outbox->sent == end) {
        return send_workspace(outbox, workspace, fd, tls);
    }
    struct iovec run = {outbox->bytes.data + outbox->sent, end - outbox->sent}, *pieces = &run;
    size_t count = 1;
    ssize_t sent =
        tls ? td_tls_send(tls, &pieces, &count) : td_send_pieces(fd, &pieces, &count, NULL, 0);
    outbox->sent += sent > 0 ? (size_t)sent : 0;
    return sent;
}

/* A client that always lags a little never lets the outbox empty. */
static void drop_sent_bytes(td_outbox *outbox)
{
    if (outbox->sent > outbox->bytes.size / 2) {
        TD_LIST_FOREACH (link, &outbox->workspaces) {
            TD_OWNER(link, td_workspace, link)->position -= outbox->sent;
        }
        td_bytes_consume(&outbox->bytes, outbox->sent);
        outbox->sent = 0;
    }
}

td_sending td_outbox_send(td_outbox *outbox, int fd, td_tls *tls, bool *progressed)
{
    for (size_t total = 0; !outbox->broken && td_outbox_size(outbox);) {
        ssize_t sent = total >= MOST_PER_TURN ? 0 : send_next(outbox, fd, tls);
        if (sent > 0) {
            total += (size_t)sent;
            *progressed = true;
        } else if (sent == 0 || errno == EAGAIN || errno == EINTR) {
            drop_sent_bytes(outbox);
            return TD_SOCKET_IS_FULL;
        } else if (errno == ETOOMANYREFS || errno == ENOBUFS || errno == ENOMEM) {
            return TD_SEND_LATER;
        } else {
            outbox->broken = true;
        }
    }
    clear(outbox);
    return TD_SENT_ALL;
}
