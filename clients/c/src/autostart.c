#include "client/autostart.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "client/client.h"
#include "client/dial.h"
#include "client/spawn.h"

#define START_PAUSE_SECONDS 0.005
#define LOCK_PAUSE_SECONDS 0.02
#define LOG_QUOTE_MAX 600

typedef struct places {
    char data[PATH_MAX];
    char log[PATH_MAX + sizeof "/tensord.log"];
} places;

static td_code find_places(places *found, td_error *err)
{
    char data[PATH_MAX];
    TD_TRY(td_default_data_dir(data, err));
    if (!td_folder_make_with_parents(data) || !realpath(data, found->data)) {
        return td_fail(err, TD_ERR_IO, "cannot make the directory %s: %s", data, strerror(errno));
    }
    snprintf(found->log, sizeof found->log, "%s/tensord.log", found->data);
    return TD_OK;
}

/* Quotes the end of what the daemon logged past `offset`. */
static td_code fail_from_log(const places *at, off_t offset, td_error *err)
{
    char said[LOG_QUOTE_MAX + 1];
    ssize_t size = 0;
    int log = open(at->log, O_RDONLY | O_CLOEXEC);
    if (log >= 0) {
        off_t end = lseek(log, 0, SEEK_END);
        size = pread(log, said, LOG_QUOTE_MAX, TD_MAX(offset, end - LOG_QUOTE_MAX));
        close(log);
    }
    size = TD_MAX(size, 0);
    while (size > 0 && said[size - 1] == '\n') {
        size--;
    }
    said[size] = '\0';
    for (char *line_end = strchr(said, '\n'); line_end; line_end = strchr(line_end, '\n')) {
        *line_end = ' ';
    }
    return td_fail(err, TD_ERR_CONNECTION, "it exited at once (see %s): %s", at->log,
                   size ? said : "it logged nothing");
}

/* Standard error may be a pipe that nobody reads any more. */
static void announce(const places *at)
{
    sigset_t pipe_signal, before;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
    int written = dprintf(STDERR_FILENO,
                          "tensord: started a daemon, with its data in %s and its "
                          "log in %s\n",
                          at->data, at->log);
    if (written < 0 && errno == EPIPE) {
        sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static td_code start_and_dial(td_link *link, td_wait *wait, td_error *err)
{
    td_client *client = link->client;
    places at;
    TD_TRY(find_places(&at, err));
    struct stat log;
    off_t logged = stat(at.log, &log) == 0 ? log.st_size : 0;
    char *arguments[] = {"tensord", "--listen", client->address.text, "--data-dir", at.data, NULL};
    pid_t daemon = 0;
    TD_TRY(td_spawn_daemon(client->daemon_program, arguments, at.log, &daemon, err));
    for (double since = td_monotonic_time();;) {
        bool running = td_process_runs(daemon);
        int cause = 0;
        td_code code = td_dial(link, wait, &cause, err);
        if (code == TD_OK && running) {
            announce(&at);
        }
        if (!td_is_loss(code, wait)) {
            return code;
        }
        if (!running) {
            return fail_from_log(&at, logged, err);
        }
        TD_TRY(td_wait_sleep(wait, since, START_PAUSE_SECONDS, err));
    }
}

/* Whoever has the lock starts the daemon, and keeps the lock until that answers. */
static td_code race(td_link *link, int lock, td_wait *wait, td_error *err)
{
    for (double since = td_monotonic_time();;) {
        bool locked = flock(lock, LOCK_EX | LOCK_NB) == 0;
        if (!locked && errno != EWOULDBLOCK) {
            return td_fail(err, TD_ERR_IO, "cannot lock its lock file: %s", strerror(errno));
        }
        int cause = 0;
        td_code code = td_dial(link, wait, &cause, err);
        if (!td_is_loss(code, wait)) {
            return code;
        }
        if (locked) {
            return start_and_dial(link, wait, err);
        }
        TD_TRY(td_wait_sleep(wait, since, LOCK_PAUSE_SECONDS, err));
    }
}

static td_code lock_and_race(td_link *link, td_wait *wait, td_error *err)
{
    td_address checked; /* the directory may have been cleaned away since the client was made */
    TD_TRY(td_default_address(&checked, err));
    char path[sizeof checked.text + sizeof ".start"];
    snprintf(path, sizeof path, "%s.start", link->client->address.text);
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock < 0) {
        return td_fail(err, TD_ERR_IO, "cannot open %s: %s", path, strerror(errno));
    }
    td_code code = race(link, lock, wait, err);
    flock(lock, LOCK_UN); /* a child that was forked meanwhile would keep it past close */
    close(lock);
    return code;
}

td_code td_autostart(td_link *link, td_wait *wait, td_error *err)
{
    td_code code =
        link->client->is_default ? lock_and_race(link, wait, err) : start_and_dial(link, wait, err);
    if (code == TD_OK || td_gave_up(code, wait)) {
        return code;
    }
    return td_fail(err, TD_ERR_CONNECTION, "cannot start a daemon at %s: %s",
                   link->client->address.text, err->message);
}
