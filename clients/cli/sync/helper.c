#include "cli/sync/helper.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/random.h"
#include "client/spawn.h"

#define POLL_MICROSECONDS 300
#define EXIT_NOT_RUN 127

static __attribute__((noreturn)) void become(const char *const *argv, int log, pid_t parent)
{
    static const char *const withheld[] = {
        "TENSORD_NO_PERSIST", "TENSORD_READ_ONLY", "TENSORD_CHECK",
        "TENSORD_REPAIR",     "TENSORD_GROUP",     "TENSORD_GRANTS",
        "TENSORD_TLS_CERT",   "TENSORD_TLS_KEY",   "NOTIFY_SOCKET"};
    for (size_t i = 0; i < TD_COUNT(withheld); i++) {
        unsetenv(withheld[i]);
    }
    signal(SIGTERM, SIG_DFL); /* until exec, the parent's handler would swallow it */
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent &&
        dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0) {
        execvp(argv[0], (char *const *)argv);
        dprintf(log, "cannot run %s (%s)\n", argv[0], strerror(errno));
    }
    _exit(EXIT_NOT_RUN);
}

static td_code spawn(helper *self, const char *const *argv, td_error *err)
{
    pid_t parent = getpid();
    self->log = memfd_create("log", MFD_CLOEXEC);
    self->pid = self->log < 0 ? -1 : fork();
    if (self->pid == 0) {
        become(argv, self->log, parent);
    }
    return self->pid > 0 ? TD_OK
                         : td_fail(err, TD_ERR_IO, "cannot run %s: %s", argv[0], strerror(errno));
}

/* Fails with its last line, less the program's name. */
static td_code quote_log(const helper *self, td_error *err)
{
    char said[2 * TD_MESSAGE_MAX] = "";
    off_t end = lseek(self->log, 0, SEEK_END);
    ssize_t size = pread(self->log, said, sizeof said - 1, TD_MAX(end - (off_t)sizeof said + 1, 0));
    if (size <= 0) {
        return td_fail(err, TD_ERR_IO, "its reader ended without a word");
    }
    said[size - (said[size - 1] == '\n')] = '\0';
    const char *line = strrchr(said, '\n') ? strrchr(said, '\n') + 1 : said;
    const char *colon = strstr(line, ": ");
    return td_fail(err, TD_ERR_IO, "%s", colon && !strncmp(line, "tensor", 6) ? colon + 2 : line);
}

/* The daemon listens before it reads its data, and answers only afterwards. */
static td_code reach(helper *self, td_error *err)
{
    td_client_config config = {.address = self->address, .no_autostart = true};
    TD_TRY(td_client_new(&config, &self->client, err));
    while (td_client_reach(self->client, err) != TD_OK) {
        if (waitpid(self->pid, NULL, WNOHANG) != 0) {
            self->pid = 0;
            return quote_log(self, err);
        }
        TD_TRY(err->code == TD_ERR_CONNECTION ? TD_OK : err->code);
        usleep(POLL_MICROSECONDS);
    }
    return TD_OK;
}

td_code helper_start(helper *self, const char *data_dir, td_error *err)
{
    *self = (helper){.log = -1};
    td_address usual;
    TD_TRY(td_default_address(&usual, err));
    snprintf(self->address, sizeof self->address, "%.*s/sync-%08x",
             (int)(strrchr(usual.text, '/') - usual.text), usual.text, (unsigned)td_random_seed());
    char found[PATH_MAX];
    const char *argv[] = {td_find_daemon(NULL, found),
                          "--listen",
                          self->address,
                          data_dir ? "--read-only" : "--no-persist",
                          data_dir ? "--data-dir" : NULL,
                          data_dir,
                          NULL};
    TD_TRY(spawn(self, argv, err));
    return reach(self, err);
}

static int await(pid_t pid)
{
    int status = -1;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

void helper_stop(helper *self)
{
    td_client_release(self->client);
    if (self->pid > 0) {
        kill(self->pid, SIGTERM);
        await(self->pid);
    }
    if (self->log >= 0) {
        close(self->log);
    }
}

static void pass_on(int log)
{
    char text[BUFSIZ];
    off_t offset = 0;
    for (ssize_t size = 0; (size = pread(log, text, sizeof text, offset)) > 0; offset += size) {
        fwrite(text, 1, (size_t)size, stderr);
    }
}

td_code helper_run(const char *const *argv, bool loud, td_error *err)
{
    helper child = {0};
    td_code code = spawn(&child, argv, err);
    if (code == TD_OK && await(child.pid) != 0) {
        code = quote_log(&child, err);
    } else if (code == TD_OK && loud) {
        pass_on(child.log);
    }
    child.pid = 0;
    helper_stop(&child);
    return code;
}
