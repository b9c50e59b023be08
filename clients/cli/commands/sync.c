/* sync works in passes. It reads only the sources whose mark has changed. */
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/display/terminal.h"
#include "cli/python.h"
#include "cli/sync/copy.h"
#include "cli/sync/helper.h"

#define NOTES_NAME NOTES_PREFIX "sync"
#define LOCK_NAME OWN_PREFIX "locks/sync"
#define LOCK_PAUSE_SECONDS 0.02
#define REST_SECONDS 0.5
#define REST_PER_SECOND_SPENT 2
#define LONGEST_REST_SECONDS 30.0
#define RETRY_SECONDS 10
#define SILENT_SECONDS 60.0 /* a source that hangs must not hold up the others */
#define MOST_TRIES 5

/* In place of a mark, for the directory of the daemon itself. */
#define OWN_MARK 2

/* What is remembered of each source. */
enum {
    SEEN_MARK,
    RETRY_AT, /* in monotonic seconds, if it failed */
    HAS_BEEN_READ
};

typedef struct syncing {
    session *session;
    const char *run;
    const char *log_options; /* those of import, as a JSON object; empty if there are none */
    notes notes;
    report report;
    names seen;
    json_object *copied; /* each source's new rows, in this pass */
    size_t failures;
} syncing;

static td_code rest(double seconds, td_error *err)
{
    double end = td_monotonic_time() + seconds;
    while (!should_stop() && td_monotonic_time() < end) {
        usleep((useconds_t)(1e6 * LOCK_PAUSE_SECONDS));
    }
    return should_stop() ? td_fail(err, TD_ERR_INTERRUPTED, "interrupted") : TD_OK;
}

/* Syncs into one daemon take turns. A temporary buffer goes with its maker. */
static td_code take_turn(td_client *client, td_error *err)
{
    while (td_client_create(client, LOCK_NAME, NULL, TD_ARGS(td_bool("temporary", true)), NULL,
                            err) != TD_OK) {
        TD_TRY(err->code == TD_ERR_EXISTS ? rest(LOCK_PAUSE_SECONDS, err) : err->code);
    }
    return TD_OK;
}

static td_code read_log(const syncing *self, const source *log, const helper *into, bool loud,
                        td_error *err)
{
    char own[PATH_MAX];
    const char *python = NULL;
    TD_TRY(find_python("to sync a log", own, &python, err));
    return helper_run((const char *[]){python, PYTHON_SAFE_PATH, "-m", "tensord", "-a",
                                       into->address, "read-log", log->path,
                                       log->recent ? "growing" : "whole", self->log_options, NULL},
                      loud, err);
}

static td_code open_source(const syncing *self, const source *from, bool first, helper *reader,
                           td_error *err)
{
    if (from->kind == UNREADABLE) {
        return td_fail(err, TD_ERR_NOT_FOUND, "%s", strerror(from->failure));
    }
    if (from->kind == DAEMON) {
        const td_client *own = self->session->client;
        td_client_config config = {
            .address = from->path,
            .no_autostart = true,
            .deadline = own->deadline > 0 ? TD_MIN(own->deadline, SILENT_SECONDS) : SILENT_SECONDS,
            .has_deadline = true,
            .interrupted = own->interrupted,
            .context = own->context};
        TD_TRY(td_client_new(&config, &reader->client, err));
        return td_client_reach(reader->client, err);
    }
    TD_TRY(helper_start(reader, from->kind == LOG ? NULL : from->path, err));
    return from->kind == LOG ? read_log(self, from, reader, first, err) : TD_OK;
}

static td_code copy_source(syncing *self, const source *from, bool first, bool *is_own,
                           td_error *err)
{
    sink into;
    helper reader = {.log = -1};
    checked(sink_init(&into, (sink_config){.client = self->session->client,
                                           .report = &self->report,
                                           .notes = &self->notes,
                                           .pattern = "*",
                                           .mirror = true,
                                           .direct = true})
                ? self
                : NULL);
    td_code code = open_source(self, from, first, &reader, err);
    copying job = {.source = from,
                   .run = from->kind == LOG ? self->run : NULL,
                   .from = reader.client,
                   .to = &into};
    code = code ? code : copy_all(&job, err);
    *is_own = job.is_own;
    helper_stop(&reader);
    sink_free(&into);
    return code;
}

/* A directory's daemon may remove files of rows that have just been listed. */
static td_code copy_patiently(syncing *self, source *from, bool first, bool *is_own, td_error *err)
{
    double errors = self->report.figures[ERRORS];
    td_code code = copy_source(self, from, first, is_own, err);
    for (int tries = 1; code == TD_ERR_IO && tries < MOST_TRIES && source_has_changed(from);
         tries++) {
        code = copy_source(self, from, first, is_own, err);
    }
    if (code == TD_OK && *is_own && from->was_named) {
        return td_fail(err, TD_ERR_INVALID, "it holds this daemon's own data");
    }
    return code || self->report.figures[ERRORS] == errors
               ? code
               : td_fail(err, TD_ERR_INVALID, "this daemon did not take all of it");
}

static void tell_of_rows(syncing *self, const source *from, int64_t rows)
{
    if (rows > 0) {
        json_object_object_add(self->copied, from->path, json_integer(rows));
    }
    if (rows > 0 && !self->session->json) {
        write_text(stdout, td_str_from(from->path));
        printf(": %" PRId64 " row%s\n", rows, rows == 1 ? "" : "s");
        fflush(stdout);
    }
}

/* A source's failure is told once, and only the daemon's own ends the pass. */
static td_code sync_source(syncing *self, source *from, uint64_t *seen, td_error *err)
{
    note_key key = note_key_of(NOTE_SOURCE, td_str_from(from->path),
                               from->kind == LOG ? self->log_options : "");
    uint64_t mark = 0;
    notes_copy(&self->notes, &key, &mark, sizeof mark);
    if (from->kind != UNREADABLE && mark &&
        (mark == from->mark || (mark == OWN_MARK && !from->was_named))) {
        seen[SEEN_MARK] = mark;
        seen[RETRY_AT] = 0;
        return TD_OK;
    }
    double rows = self->report.figures[ROWS];
    bool is_own = false;
    td_error problem;
    td_code code = copy_patiently(self, from, !seen[HAS_BEEN_READ], &is_own, &problem);
    tell_of_rows(self, from, (int64_t)(self->report.figures[ROWS] - rows));
    TD_TRY(rest(0, err));
    mark = is_own && !from->was_named ? OWN_MARK : from->mark;
    TD_TRY(code ? TD_OK : notes_put(&self->notes, &key, BYTES_OF(mark), err));
    TD_TRY(notes_save(&self->notes, err));
    if (code && !seen[RETRY_AT]) {
        bool is_named = strstr(problem.message, from->path) != NULL;
        complain("%s%s%s", is_named ? "" : from->path, is_named ? "" : ": ", problem.message);
    }
    self->failures += code != TD_OK;
    seen[SEEN_MARK] = mark;
    seen[RETRY_AT] = code ? (uint64_t)td_monotonic_time() + RETRY_SECONDS : 0;
    seen[HAS_BEEN_READ] |= code == TD_OK;
    return TD_OK;
}

static uint64_t *memory_of_source(syncing *self, const source *from)
{
    return ((named *)checked(names_add(&self->seen, td_str_from(from->path))))->numbers;
}

static bool is_due(syncing *self, const source *from)
{
    const uint64_t *seen = memory_of_source(self, from);
    uint64_t mark = seen[SEEN_MARK];
    return !mark || (mark != from->mark && mark != OWN_MARK) ||
           (seen[RETRY_AT] && td_monotonic_time() > (double)seen[RETRY_AT]);
}

static td_code sync_sources(syncing *self, const sources *all, td_error *err)
{
    td_client *client = self->session->client;
    bool has_turn = false;
    td_code code = TD_OK;
    source *from = NULL;
    for (size_t i = 0; code == TD_OK && (from = sources_at(all, i)); i++) {
        if (!is_due(self, from)) {
            continue;
        }
        if (!has_turn) {
            TD_TRY(take_turn(client, err));
            has_turn = true;
            code = notes_read(&self->notes, client, NOTES_NAME, err);
        }
        code = code ? code : sync_source(self, from, memory_of_source(self, from), err);
    }
    td_error ignored;
    if (has_turn && code != TD_ERR_INTERRUPTED) {
        td_client_call(client, "delete", TD_ARGS(td_text(NULL, LOCK_NAME)), NULL, NULL, &ignored);
    }
    return code;
}

/* One that is missing may yet become a log. */
static td_code check_log_options(const syncing *self, const sources *all, td_error *err)
{
    bool used = !self->log_options[0];
    for (size_t i = 0; !used && sources_at(all, i); i++) {
        used = sources_at(all, i)->kind == LOG || sources_at(all, i)->kind == UNREADABLE;
    }
    return used ? TD_OK
                : td_fail(
                      err, TD_ERR_USAGE,
                      "--run and the other options of import are for logs, and no source is one");
}

static td_code pass(syncing *self, td_error *err)
{
    TD_TRY(session_connect(self->session, err));
    sources all = {0};
    self->copied = checked(json_object_new_object());
    self->failures = 0;
    td_code code = sources_find(&all, self->session->args, err);
    code = code ? code : check_log_options(self, &all, err);
    code = code ? code : sync_sources(self, &all, err);
    bool any = json_object_object_length(self->copied) > 0, once = !self->session->following;
    if (self->session->json && (any || once)) {
        puts(json_object_to_json_string_ext(self->copied, JSON_C_TO_STRING_NOSLASHESCAPE));
        fflush(stdout);
    } else if (code == TD_OK && !any && once && !self->failures) {
        puts("no new rows");
    }
    json_object_put(self->copied);
    sources_free(&all);
    return code;
}

/* All that matters is in the daemon, so after trouble there it starts over, as after a kill. */
static void start_over(syncing *self)
{
    notes_close(&self->notes);
    for (named *one = NULL; (one = names_oldest(&self->seen));) {
        names_remove(&self->seen, one);
    }
    td_client_release(self->session->client);
    self->session->client = NULL;
    self->session->starting = NEVER_START;
}

/* The client rides out a restart unseen, which may have lost what was copied. */
static td_code check_daemon(const syncing *self, td_error *err)
{
    return self->notes.info ? notes_check(&self->notes, err) : TD_OK;
}

static td_code follow(syncing *self, td_error *err)
{
    session_follow(self->session);
    TD_TRY(session_connect(self->session, err));
    for (bool failing = false;;) {
        double since = td_monotonic_time();
        td_code code = check_daemon(self, err);
        code = code ? code : pass(self, err);
        if (code == TD_ERR_INTERRUPTED || code == TD_ERR_DENIED || code == TD_ERR_USAGE) {
            return code;
        }
        if (code && !failing) {
            complain("%s", err->message);
        }
        if ((failing = code != TD_OK)) {
            start_over(self);
        }
        double spent = td_monotonic_time() - since;
        TD_TRY(
            rest(TD_MIN(REST_SECONDS + REST_PER_SECOND_SPENT * spent, LONGEST_REST_SECONDS), err));
    }
}

td_code run_sync(session *self, td_error *err)
{
    json_object *given = checked(json_object_new_object());
    for (int i = 0; i < OPTION_COUNT; i++) {
        if (IMPORT_OPTIONS >> i & 1 && self->args->options[i]) {
            json_object_object_add(given, option_table[i].name,
                                   json_object_get(self->args->options[i]));
        }
    }
    syncing state = {self, json_object_get_string(self->args->options[OPT_RUN]),
                     json_object_object_length(given) ? json_object_to_json_string(given) : "",
                     .failures = 0};
    check_memory(names_init(&state.seen));
    td_code code = self->args->options[OPT_FOLLOW] ? follow(&state, err) : pass(&state, err);
    notes_close(&state.notes);
    names_free(&state.seen);
    json_object_put(given);
    return code || !state.failures
               ? code
               : td_fail(err, TD_ERR_IO, "%zu of the sources could not be copied whole",
                         state.failures);
}
