/* start and stop. */
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/display/terminal.h"
#include "cli/json/write.h"
#include "protocol/places.h"

#define EXIT_MILLISECONDS 10000

static void report(const session *self, const char *key, bool done, const char *sentence)
{
    td_str address = td_str_from(td_client_address(self->client));
    if (self->json) {
        fputs("{\"address\": ", stdout);
        write_json_string(stdout, address);
        printf(", \"%s\": %s}\n", key, done ? "true" : "false");
    } else {
        fputs(sentence, stdout);
        write_text(stdout, address);
        putchar('\n');
    }
}

td_code run_start(session *self, td_error *err)
{
    self->starting = NEVER_START;
    td_code code = session_connect(self, err);
    if (code != TD_ERR_CONNECTION || td_error_number(err, "silent") == 1) {
        TD_TRY(code);
        report(self, "started", false, "a daemon is already listening on ");
        return TD_OK;
    }
    self->starting = START_ANYWHERE;
    TD_TRY(session_connect(self, err));
    report(self, "started", true, "listening on ");
    return TD_OK;
}

/* A connection that says nothing. The daemon closes it once its data directory is free. */
static int open_witness(const session *self)
{
    td_address address;
    td_error checked_already;
    if (td_address_parse(td_client_address(self->client), &address, &checked_already) != TD_OK ||
        address.tcp) {
        return -1;
    }
    int witness = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (witness >= 0 &&
        connect(witness, (struct sockaddr *)&address.local, sizeof address.local) != 0) {
        close(witness);
        return -1;
    }
    return witness;
}

/* Returns false if the time ran out. */
static bool await_and_close(int descriptor, int milliseconds)
{
    if (descriptor < 0) {
        return true;
    }
    int ready = poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, milliseconds);
    close(descriptor);
    return ready != 0;
}

static int deadline_milliseconds(const session *self)
{
    json_object *deadline = self->args->options[OPT_DEADLINE];
    return deadline ? (int)TD_MIN(1000 * json_object_get_double(deadline) + 1, INT_MAX) : -1;
}

td_code run_stop(session *self, td_error *err)
{
    self->starting = NEVER_START;
    const msgpack_object *stats = NULL, *nothing = NULL;
    TD_TRY(ask(self, request_new("stats", (td_str){0}), &stats, err));
    int witness = open_witness(self);
    int process = (int)syscall(SYS_pidfd_open, (pid_t)get_integer(stats, "pid"), 0);
    td_code code = ask(self, request_new("shutdown", (td_str){0}), &nothing, err);
    if (!await_and_close(witness, code == TD_OK ? deadline_milliseconds(self) : 0) &&
        code == TD_OK) {
        code = td_fail(err, TD_ERR_CONNECTION,
                       "the daemon at %s is stopping, but has not finished within the deadline",
                       td_client_address(self->client));
    }
    /* Bounded, because from inside a container the number may be some other process's. */
    await_and_close(process, code == TD_OK ? EXIT_MILLISECONDS : 0);
    TD_TRY(code);
    report(self, "stopped", true, "stopped the daemon on ");
    return TD_OK;
}
