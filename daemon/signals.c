#include "daemon/signals.h"

#include "daemon/calls/permit.h"
#include "daemon/log.h"
#include "daemon/net/certificate.h"

static void read_grants_again(td_server *server)
{
    td_grants *old = server->grants, *grants = NULL;
    td_error err;
    if (td_grants_read(server->config->grants, &server->memory, &grants, &err) != TD_OK) {
        td_log("%s; the old grants stay in force", err.message);
    } else if (td_str_equal(td_bytes_view(&grants->text), td_bytes_view(&old->text))) {
        td_grants_free(grants);
        td_log("the grants have not changed");
    } else {
        server->grants = grants;
        td_permit_anew(server);
        td_grants_free(old);
        td_log("the new grants are in force: %zu in all", TD_ITEM_COUNT(grants->grants, td_grant));
    }
}

static void on_signal(uv_signal_t *handle, int number)
{
    td_server *server = handle->loop->data;
    if (!server->stopping) {
        td_log("stopping on %s", number == SIGTERM ? "SIGTERM" : "SIGINT");
        td_server_stop(server);
    }
}

/* With no such file, SIGHUP ends the daemon, as when its terminal closes. */
static bool has_files_to_read_again(const td_config *config)
{
    return config->grants[0] || config->tls_cert[0];
}

/* A file that has gone bad is logged, and leaves in force what it said before. */
static void on_hangup(uv_signal_t *handle, int number)
{
    (void)number;
    td_server *server = handle->loop->data;
    if (server->stopping) {
        return;
    }
    td_log("reading files again on SIGHUP");
    td_certificate_reload(server);
    if (server->grants) {
        read_grants_again(server);
    }
}

td_code td_signals_watch(td_server *server, td_error *err)
{
    if (uv_signal_init(&server->loop, &server->terminate) != 0 ||
        uv_signal_init(&server->loop, &server->interrupt) != 0 ||
        uv_signal_init(&server->loop, &server->hangup) != 0 ||
        (has_files_to_read_again(server->config) &&
         uv_signal_start(&server->hangup, on_hangup, SIGHUP) != 0) ||
        uv_signal_start(&server->terminate, on_signal, SIGTERM) != 0 ||
        uv_signal_start(&server->interrupt, on_signal, SIGINT) != 0) {
        return td_fail(err, TD_ERR_IO, "cannot watch for signals");
    }
    /* They are never closed, or a second signal would kill a daemon that is stopping cleanly. */
    uv_unref((uv_handle_t *)&server->terminate);
    uv_unref((uv_handle_t *)&server->interrupt);
    uv_unref((uv_handle_t *)&server->hangup);
    return TD_OK;
}
