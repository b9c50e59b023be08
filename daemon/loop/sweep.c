#include "daemon/loop/sweep.h"

#include <inttypes.h>

#include "daemon/log.h"
#include "daemon/loop/lifecycle.h"
#include "store/spill.h"

#define SWEEP_MS 1000
#define STALLED_SWEEPS 3
#define VISITOR_SWEEPS 2
#define STRANGER_SWEEPS 10

/* A client that is merely suspended keeps what it holds, unless others may need it. Rows that can
 * leave memory fill it as a matter of course. */
static bool memory_is_short(const td_server *server)
{
    return server->memory.used > server->memory.limit / 2 + td_store_residence(server->store).bytes;
}

static void take_back(td_connection *connection)
{
    td_inbox *inbox = &connection->inbox;
    const td_outbox *outbox = &connection->outbox;
    size_t unsent = td_outbox_size(outbox);
    /* However little of a workspace is left, it may pin a whole buffer. */
    if ((unsent >= TD_SWEEP_LEAST_HELD || outbox->workspace_count) && !outbox->irreplaceable) {
        td_log("memory is short: hanging up on connection %" PRIu64 ", which has stopped reading "
               "with %zu bytes unsent",
               connection->id, unsent);
        shutdown(connection->fd, SHUT_RDWR); /* what it has sent is still read and applied */
    } else if (inbox->bytes.capacity >= TD_SWEEP_LEAST_HELD && !connection->has_backlog) {
        td_log("memory is short: refusing a message that connection %" PRIu64 " has left "
               "unfinished at %zu bytes",
               connection->id, inbox->scanner.size);
        td_inbox_skip(inbox);
    }
}

static void sweep(uv_timer_t *timer)
{
    td_server *server = timer->loop->data;
    TD_LIST_FOREACH (link, &server->connections) {
        td_connection *connection = TD_OWNER(link, td_connection, link);
        bool suspect = td_sweep_is_needed_for(connection);
        bool excused =
            connection->trusted && (connection->progressed || td_connection_is_parked(connection));
        bool stalled = suspect && !excused;
        connection->stalled_sweeps = stalled ? connection->stalled_sweeps + 1 : 0;
        connection->progressed = false;
        if (!connection->trusted && connection->stalled_sweeps >= STRANGER_SWEEPS) {
            td_connection_close(connection);
        } else if (td_connection_is_visitor(connection) &&
                   connection->stalled_sweeps >= VISITOR_SWEEPS && !connection->busy) {
            td_connection_dismiss(connection);
        } else if (suspect) {
            if (connection->stalled_sweeps >= STALLED_SWEEPS && memory_is_short(server)) {
                take_back(connection);
            }
            td_connection_touch(
                connection); /* which tries to send again, and starts the next sweep */
        }
    }
}

void td_sweep_start(td_server *server)
{
    if (!uv_is_active((uv_handle_t *)&server->sweep)) {
        uv_timer_start(&server->sweep, sweep, SWEEP_MS, 0);
    }
}
