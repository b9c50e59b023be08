#include "daemon/net/connection.h"

#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/net/parcel.h"
#include "daemon/net/refusals.h"
#include "daemon/net/shared_memory.h"

#define PLACE_MAX 80
#define STRANGER_MAX_MESSAGE (4 * TD_KIB) /* enough for a hello with a token */

static void describe_peer(td_connection *connection)
{
    struct ucred *peer = &connection->peer;
    socklen_t size = sizeof *peer;
    *peer = (struct ucred){.uid = (uid_t)-1, .gid = (gid_t)-1};
    if (connection->local) {
        connection->from_own_user =
            getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, peer, &size) == 0 &&
            peer->uid == geteuid();
        const td_grants *grants = connection->server->grants;
        connection->rights = grants ? td_rights_of_peer(grants, connection->fd, peer)
                                    : (td_rights){.on_all = TD_ADMINISTER};
        connection->trusted = !td_rights_are_none(&connection->rights);
        return;
    }
    /* A host that vanishes sends no close, and its waits would last for ever. */
    int on = 1, idle_seconds = 30, probe_seconds = 5;
    setsockopt(connection->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(connection->fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(connection->fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
    setsockopt(connection->fd, IPPROTO_TCP, TCP_KEEPINTVL, &probe_seconds, sizeof probe_seconds);
}

static void describe_place(const td_connection *connection, char text[PLACE_MAX])
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[64], port[8];
    if (connection->local) {
        snprintf(text, PLACE_MAX, "uid %u", connection->peer.uid);
    } else if (!connection->closed &&
               getpeername(connection->fd, (struct sockaddr *)&address, &size) == 0 &&
               getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                           NI_NUMERICHOST | NI_NUMERICSERV) == 0) {
        snprintf(text, PLACE_MAX, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    } else {
        snprintf(text, PLACE_MAX, "a host that has left");
    }
}

/* Of several grants, it names the first. */
const char *td_connection_who(const td_connection *connection, char text[TD_WHO_MAX])
{
    char place[PLACE_MAX];
    describe_place(connection, place);
    const td_grant *grant = td_rights_next(&connection->rights, &(size_t){0});
    snprintf(text, TD_WHO_MAX, grant ? "%s (%s)" : "%s%s", grant ? grant->name : "", place);
    return text;
}

void td_connection_release(td_connection *connection)
{
    if (--connection->references == 0) {
        td_shared_memory_release(
            connection->scratch); /* these two outlast the jobs that read them */
        td_parcel_free(connection->parcel);
        td_tls_free(connection->tls);
        td_inbox_free(&connection->inbox);
        td_outbox_free(&connection->outbox);
        td_free(&connection->server->memory, connection, sizeof *connection);
    }
}

static void resume(td_waiter *waiter)
{
    td_waiter_leave(waiter);
    td_connection_schedule(TD_OWNER(waiter, td_connection, waiter));
}

td_connection *td_connection_new(td_server *server, int fd, const td_address *at, bool visitor)
{
    td_connection *connection = td_alloc(&server->memory, sizeof *connection);
    if (!connection) {
        return NULL;
    }
    *connection = (td_connection){
        .server = server,
        .id = ++server->last_connection_id,
        .fd = fd,
        .references = 1,
        .budget = {.parent = &server->memory, .headroom = visitor ? 0 : server->work.headroom},
        .opened_ms = uv_now(&server->loop),
        .local = !at->tcp};
    td_list_init(&connection->work_link);
    td_list_init(&connection->settle_link);
    td_list_init(&connection->visitor_link);
    td_list_init(&connection->waiting_calls);
    td_list_init(&connection->views);
    td_list_init(&connection->claims);
    td_waiter_init(&connection->waiter, resume, resume);
    describe_peer(connection);
    size_t max_message =
        connection->trusted ? server->config->limits.max_message : STRANGER_MAX_MESSAGE;
    if (at->tls) {
        connection->tls = td_tls_new(server->certificate, fd, NULL, &connection->budget);
    }
    if (!td_outbox_init(&connection->outbox, &connection->budget) ||
        !td_inbox_init(&connection->inbox, &connection->budget, max_message) ||
        (at->tls && !connection->tls)) {
        td_connection_release(connection);
        return NULL;
    }
    return connection;
}

void td_connection_schedule(td_connection *connection)
{
    if (!connection->closed) {
        td_list_remove(&connection->work_link);
        td_list_push(&connection->server->runnable, &connection->work_link);
    }
}

void td_connection_touch(td_connection *connection)
{
    if (!connection->closed && td_list_empty(&connection->settle_link)) {
        td_list_push(&connection->server->unsettled, &connection->settle_link);
    }
}

void *td_connection_steps(td_connection *connection, size_t size,
                          void (*end)(td_steps *steps, td_server *server))
{
    if (!connection->steps && (connection->steps = td_alloc_zeroed(&connection->budget, size))) {
        *connection->steps = (td_steps){size, end};
    }
    return connection->steps;
}

void td_connection_end_steps(td_connection *connection)
{
    if (connection->steps) {
        connection->steps->end(connection->steps, connection->server);
        td_free(&connection->budget, connection->steps, connection->steps->size);
        connection->steps = NULL;
    }
}

void td_connection_park(td_connection *connection, td_condition *condition, double seconds)
{
    td_list_remove(&connection->work_link);
    td_waiter_park(&connection->waiter, condition, 0);
    td_waiter_set_deadline(&connection->waiter, &connection->server->loop, seconds);
}

static bool pack_error(td_bytes *bytes, const uint32_t *id, const td_error *error,
                       td_error_form form)
{
    td_packer packer;
    td_error ignored;
    td_packer_start(&packer, bytes, SIZE_MAX / 2);
    td_pack_error_response(&packer, id, error, form);
    return td_packer_finish(&packer, &ignored) == TD_OK;
}

void td_connection_turn_away(td_server *server, int fd, const td_error *error)
{
    td_bytes bytes = {.budget = &server->memory};
    td_refusal_count(server, error);
    if (pack_error(&bytes, NULL, error, TD_ERROR_AS_PAIR)) {
        send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    }
    td_bytes_free(&bytes);
    close(fd);
}

void td_connection_send_error(td_connection *connection, const uint32_t *id, const td_error *error)
{
    td_refusal_count(connection->server, error);
    if (!connection->closed &&
        !pack_error(&connection->outbox.bytes, id, error, connection->error_form)) {
        shutdown(connection->fd, SHUT_RDWR); /* better than a response that never comes */
    }
    td_connection_touch(connection);
}

bool td_connection_is_abandoned(const td_connection *connection)
{
    struct pollfd state = {.fd = connection->fd, .events = POLLRDHUP};
    return poll(&state, 1, 0) > 0;
}

void td_connection_forget_descriptors(td_connection *connection)
{
    connection->server->unread_descriptors -= connection->unread_descriptors;
    connection->unread_descriptors = 0;
}

/* Descriptors in flight count against one limit for the whole user, so no client gets many. */
size_t td_connection_descriptor_room(td_connection *connection)
{
    td_server *server = connection->server;
    int unread_bytes = 0;
    if (connection->unread_descriptors && connection->outbox.workspace_count == 0 &&
        ioctl(connection->fd, SIOCOUTQ, &unread_bytes) == 0 && unread_bytes == 0) {
        td_connection_forget_descriptors(connection);
    }
    bool plenty = server->unread_descriptors < server->descriptor_limit / 4;
    return connection->wants_mapped && plenty && connection->unread_descriptors < TD_DESCRIPTORS_MAX
               ? TD_DESCRIPTORS_MAX - connection->unread_descriptors
               : 0;
}

void td_connection_add_workspace(td_connection *connection, td_workspace *workspace)
{
    if (connection->closed) {
        td_workspace_free(workspace);
        return;
    }
    connection->unread_descriptors += workspace->descriptor_count;
    connection->server->unread_descriptors += workspace->descriptor_count;
    td_outbox_add(&connection->outbox, workspace);
    td_connection_touch(connection);
}
