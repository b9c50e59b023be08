#include "daemon/loop/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/loop/lifecycle.h"
#include "daemon/net/admission.h"
#include "daemon/net/bind.h"
#include "daemon/net/certificate.h"

#define ACCEPTS_PER_TURN 64
#define RETRY_MS 200
#define REBIND_RETRY_MS 2000

typedef struct listener {
    td_server *server;
    td_list link;
    td_address address;
    td_bound bound;
    bool owns_file, refusing;
    int open_handles;
    uv_poll_t poll;
    uv_fs_event_t file_watch;
    uv_timer_t timer;
} listener;

static void on_connection(uv_poll_t *poll, int status, int events);

static void note_refusal(listener *self, const char *cause)
{
    if (!self->refusing) {
        td_log("refusing new connections on %s: %s", self->address.text, cause);
    }
    self->refusing = true;
}

static void admit(listener *self, int fd)
{
    td_server *server = self->server;
    td_error err;
    bool visitor = td_admission_check(server, fd, &err) != TD_OK;
    if (td_connection_open(server, fd, &self->address, visitor, &err) != TD_OK) {
        note_refusal(self, err.message);
        if (self->address.tls) { /* it could read nothing before a handshake */
            close(fd);
        } else {
            td_connection_turn_away(server, fd, &err);
        }
    } else if (visitor) {
        td_error_append(&err, "; they may only look, delete and stop");
        note_refusal(self, err.message);
    } else if (self->refusing) {
        self->refusing = false;
        td_log("taking new connections on %s again", self->address.text);
    }
}

static void check_file(uv_timer_t *timer);

static void pause_accepting(listener *self)
{
    uv_poll_stop(&self->poll);
    uv_timer_start(&self->timer, check_file, RETRY_MS, 0);
}

/* Each visitor has a moment to itself, while later ones queue on the socket. */
static bool make_room_for_visitor(td_server *server)
{
    if (server->visitor_count < TD_VISITORS_MAX) {
        return true;
    }
    td_connection *oldest = TD_OWNER(server->visitors.next, td_connection, visitor_link);
    if (uv_now(&server->loop) - oldest->opened_ms < RETRY_MS) {
        return false;
    }
    td_connection_dismiss(oldest);
    return true;
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    listener *self = poll->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        if (!make_room_for_visitor(self->server)) {
            pause_accepting(self);
            return;
        }
        int fd = accept4(self->bound.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            admit(self, fd);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != ECONNABORTED && errno != EINTR) {
            note_refusal(self, strerror(errno));
            pause_accepting(self);
            return;
        }
    }
}

/* The pause lets a removal of the whole directory finish first. */
static void on_file_event(uv_fs_event_t *watch, const char *name, int events, int status)
{
    (void)name, (void)events, (void)status;
    listener *self = watch->data;
    uv_timer_start(&self->timer, check_file, RETRY_MS, 0);
}

static td_code start(td_server *server, const td_address *address, td_bound bound, bool owns_file,
                     td_error *err);

static td_code bind_again(listener *self, td_error *err)
{
    td_bound bound;
    TD_TRY(td_bind_restore_directory(&self->address, err));
    TD_TRY(td_bind(&self->address, self->server->config, &bound, err));
    TD_TRY(start(self->server, &self->address, bound, true, err));
    on_connection(&self->poll, 0, UV_READABLE); /* those who reached the old socket in time */
    self->owns_file = false;
    td_listener_close(&self->link);
    return TD_OK;
}

static void check_file(uv_timer_t *timer)
{
    listener *self = timer->data;
    td_error err;
    uv_poll_start(&self->poll, UV_READABLE, on_connection);
    if (self->owns_file && !td_bind_file_is_ours(&self->address, &self->bound) &&
        bind_again(self, &err) != TD_OK) {
        note_refusal(self, err.message);
        uv_timer_start(timer, check_file, REBIND_RETRY_MS, 0);
    }
}

/* Takes over `bound`, even on failure. */
static td_code start(td_server *server, const td_address *address, td_bound bound, bool owns_file,
                     td_error *err)
{
    listener *self = td_alloc_zeroed(&server->memory, sizeof *self);
    if (!self || uv_poll_init(&server->loop, &self->poll, bound.fd) != 0) {
        td_free(&server->memory, self, sizeof *self);
        close(bound.fd);
        return td_fail_memory(err);
    }
    self->server = server;
    self->address = *address;
    self->bound = bound;
    self->owns_file = owns_file;
    uv_fs_event_init(&server->loop, &self->file_watch);
    uv_timer_init(&server->loop, &self->timer);
    self->poll.data = self->file_watch.data = self->timer.data = self;
    self->open_handles = 3;
    td_list_push(&server->listeners, &self->link);

    uv_poll_start(&self->poll, UV_READABLE, on_connection);
    if (owns_file &&
        uv_fs_event_start(&self->file_watch, on_file_event, address->local.sun_path, 0) != 0) {
        uv_timer_start(&self->timer, check_file, REBIND_RETRY_MS, REBIND_RETRY_MS);
    }
    bool unexpectedly_plain = address->tcp && !address->tls && server->config->tls_cert[0];
    td_log("listening on %s%s", address->text,
           unexpectedly_plain ? " with no encryption, since only tls:// uses the certificate" : "");
    return TD_OK;
}

static td_code check_token(const td_server *server, const td_address *address, td_error *err)
{
    if (address->tcp && !server->config->token[0] && !server->grants) {
        return td_fail(err, TD_ERR_INVALID,
                       "%s needs a token: give --token-file or --grants, or set TENSORD_TOKEN",
                       address->text);
    }
    return TD_OK;
}

static td_code prepare_tls(td_server *server, const td_address *address, td_error *err)
{
    if (address->tls && !(server->config->tls_cert[0] && server->config->tls_key[0])) {
        return td_fail(err, TD_ERR_INVALID, "%s needs --tls-cert and --tls-key", address->text);
    }
    return address->tls ? td_certificate_load(server, err) : TD_OK;
}

td_code td_listener_open(td_server *server, const td_address *address, td_error *err)
{
    td_bound bound;
    td_address actual = *address;
    TD_TRY(check_token(server, address, err));
    TD_TRY(prepare_tls(server, address, err));
    TD_TRY(td_bind(address, server->config, &bound, err));
    if (address->tcp) {
        td_bind_describe(bound.fd, address->tls, &actual); /* port 0 has become a real one */
    }
    return start(server, &actual, bound, !address->tcp, err);
}

td_code td_listener_adopt(td_server *server, int fd, td_error *err)
{
    td_address address;
    int listening = 0;
    socklen_t size = sizeof listening;
    if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) != 0 || !listening) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected systemd's descriptor %d to be a listening socket (Accept=no)", fd);
    }
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    /* A socket from systemd has no scheme, and whoever gives a certificate expects it to be used.
     */
    td_bind_describe(fd, server->config->tls_cert[0] || server->config->tls_key[0], &address);
    TD_TRY(prepare_tls(server, &address, err));
    TD_TRY(check_token(server, &address, err));
    return start(server, &address, (td_bound){.fd = fd}, false, err);
}

static void on_closed(uv_handle_t *handle)
{
    listener *self = handle->data;
    if (--self->open_handles == 0) {
        td_free(&self->server->memory, self, sizeof *self);
    }
}

void td_listener_close(td_list *link)
{
    listener *self = TD_OWNER(link, listener, link);
    if (self->owns_file && td_bind_file_is_ours(&self->address, &self->bound)) {
        unlink(self->address.local.sun_path);
    }
    td_list_remove(link);
    uv_close((uv_handle_t *)&self->poll, on_closed);
    uv_close((uv_handle_t *)&self->file_watch, on_closed);
    uv_close((uv_handle_t *)&self->timer, on_closed);
    close(self->bound.fd);
}
