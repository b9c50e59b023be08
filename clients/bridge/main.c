#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "bridge/bridge.h"
#include "relay/stop.h"

enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_NO_DAEMON = 3
};

#define START_OVER_SECONDS 0.5
#define LOCK_TRIES 20
#define LOCK_PAUSE_SECONDS 0.1

static bool is_interrupted(void *context)
{
    (void)context;
    return stop_is_due();
}

/* A temporary buffer goes with its maker, which may have been killed only a moment ago. */
static td_code take_lock(bridge *self, td_error *err)
{
    char name[sizeof OWN_PREFIX + sizeof self->task + 8];
    snprintf(name, sizeof name, OWN_PREFIX "locks/%s", self->task);
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        td_code code = td_client_create(self->client, name, NULL,
                                        TD_ARGS(td_bool("temporary", true)), NULL, err);
        if (code != TD_ERR_EXISTS) {
            return code;
        }
        rest(LOCK_PAUSE_SECONDS);
    }
    return td_fail(err, TD_ERR_DENIED, "another tensord-bridge already runs %s '%s' on this daemon",
                   self->settings->command, self->settings->pattern);
}

static td_code work(bridge *self, bool *reached_daemon, td_error *err)
{
    const settings *s = self->settings;
    td_client_config config = {
        .address = s->address, .no_autostart = *reached_daemon, .interrupted = is_interrupted};
    TD_TRY(td_client_new(&config, &self->client, err));
    TD_TRY(td_client_reach(self->client, err));
    *reached_daemon = true;
    TD_TRY(take_lock(self, err));
    self->report.client = self->client;
    td_code code = s->collects ? collect(self, err) : forward(self, err);
    report_figures(&self->report, true);
    return code;
}

static int run(bridge *self)
{
    for (bool reached_daemon = false;; rest(START_OVER_SECONDS)) {
        td_error err;
        td_code code = work(self, &reached_daemon, &err);
        bool fatal = !reached_daemon || code == TD_ERR_DENIED;
        if (code != TD_OK && code != TD_ERR_INTERRUPTED) {
            report_problem(&self->report, (td_str){0}, "%s", err.message);
        }
        td_client_release(self->client);
        self->client = self->report.client = NULL;
        if (code == TD_OK || fatal) {
            return code == TD_OK ? 0 : code == TD_ERR_CONNECTION ? EXIT_NO_DAEMON : EXIT_FAILED;
        }
        if (stop_is_wanted()) {
            say("stopped before catching up; the next start carries on from here");
            return self->settings->once ? EXIT_FAILED : 0;
        }
    }
}

int main(int argc, char **argv)
{
    settings s;
    td_error err;
    if (settings_parse(argc, argv, &s, &err) != TD_OK) {
        say("%s", err.message);
        fputs("Try 'tensord-bridge --help'.\n", stderr);
        return EXIT_USAGE;
    }
    if (s.help) {
        settings_print_help();
        return 0;
    }
    if (s.version) {
        puts("tensord-bridge " TD_VERSION);
        return 0;
    }
    bridge self = {.settings = &s};
    self.report.run = s.collects ? OWN_PREFIX "collect" : OWN_PREFIX "forward";
    self.report.figure_count = s.collects ? FIGURE_COUNT : FORWARD_FIGURE_COUNT;
    snprintf(self.task, sizeof self.task, "%s-%s-%016" PRIx64, s.command, s.stream,
             XXH3_64bits_withSeed(s.pattern, strlen(s.pattern), s.by_host));
    stop_on_signals();
    int status = EXIT_FAILED;
    td_code code = names_init(&self.backlog) ? TD_OK : td_fail_memory(&err);
    code = code ? code : stream_init(&self.stream, &s, &err);
    if (code == TD_OK) {
        status = run(&self);
    } else {
        say("%s", err.message);
    }
    stream_free(&self.stream);
    names_free(&self.backlog);
    return status;
}
