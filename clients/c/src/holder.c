/* This process's holds on runs. A thread renews each that the daemon cannot watch, and an exit ends
 * those that are left. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/process.h"
#include "base/random.h"
#include "client/client.h"
#include "client/methods.h"
#include "client/origin.h"

#define RENEWALS_PER_LEASE 4
#define ASIDE_SECONDS 5.0

struct td_holder {
    td_list node;
    td_holder *ended_before; /* keeps reachable those that end_all has ended */
    td_client *client;
    uint64_t id;
    pid_t pid;
    int32_t worker;
    bool attr;
    char *run, *launch;
    td_origin origin;

    int64_t lease;
    bool renews;
    pthread_t thread;
    sem_t wake;
    atomic_bool ended; /* though the daemon may have yet to hear, of this: */
    char error_type[256], error_message[1024];
};

static td_list holders = {&holders, &holders};
static td_lock holders_lock;

static td_code hold(const td_holder *holder, td_client *client, bool renew, int64_t *lease,
                    td_error *err)
{
    td_process process = {0};
    td_process_look(holder->pid, &process);
    const td_origin *origin = &holder->origin;
    const td_arg *from =
        TD_ARGS(td_text("host", origin->host), td_int("pid", holder->pid),
                td_text("command", origin->command), td_text("commit", origin->commit));
    return td_call_for_number(client, "hold",
                              TD_ARGS(TD_NAME(holder->run), td_uint(NULL, holder->id)),
                              TD_ARGS(td_int("worker", holder->worker),
                                      td_text("launch", holder->launch), td_map_of("origin", from),
                                      td_bool("attr", holder->attr), td_uint("born", process.born),
                                      td_int("lease", holder->lease), td_bool("renew", renew)),
                              lease, err);
}

static td_code release(const td_holder *holder, td_client *client, td_error *err)
{
    const td_arg *error =
        TD_ARGS(td_int("worker", holder->worker), td_text("type", holder->error_type),
                td_text("message", holder->error_message));
    return td_client_call(client, "release",
                          TD_ARGS(TD_NAME(holder->run), td_uint(NULL, holder->id)),
                          TD_ARGS(td_bool("attr", holder->attr),
                                  holder->error_type[0] ? td_map_of("error", error) : td_end()),
                          NULL, err);
}

static bool has_ended(void *context)
{
    return ((td_holder *)context)->ended;
}

/* A client beside the program's, which may be busy or closed. It starts no daemon, and waits for
 * none. */
static td_code open_aside(td_holder *holder, bool renews, td_client **client, td_error *err)
{
    td_client_config config = {.address = holder->client->address.text,
                               .token = holder->client->token,
                               .deadline = ASIDE_SECONDS,
                               .has_deadline = true,
                               .interrupted = renews ? has_ended : NULL,
                               .context = holder};
    return td_client_new(&config, client, err);
}

static td_code release_aside(td_holder *holder, td_error *err)
{
    td_client *client = NULL;
    TD_TRY(open_aside(holder, false, &client, err));
    td_code code = release(holder, client, err);
    td_client_release(client);
    return code;
}

static void *renew(void *context)
{
    td_holder *holder = context;
    td_client *client = NULL;
    td_error ignored; /* the next renewal tries again */
    while (!holder->ended) {
        if (client || open_aside(holder, true, &client, &ignored) == TD_OK) {
            hold(holder, client, true, NULL, &ignored);
        }
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += TD_MAX(holder->lease / RENEWALS_PER_LEASE, 1);
        sem_clockwait(&holder->wake, CLOCK_MONOTONIC, &until);
    }
    td_client_release(client);
    return NULL;
}

/* Signals are for the program's own threads. */
static td_code start_renewing(td_holder *holder, td_error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    sem_init(&holder->wake, 0, 0);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&holder->thread, NULL, renew, holder);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    holder->renews = cause == 0;
    return cause ? td_fail(err, TD_ERR_LIMIT, "cannot start a thread: %s", strerror(cause)) : TD_OK;
}

static void end(td_holder *holder, const char *type, const char *message)
{
    if (type || message) {
        td_copy_as_utf8(holder->error_type, sizeof holder->error_type,
                        type && *type ? type : "Error");
        td_copy_as_utf8(holder->error_message, sizeof holder->error_message, message);
    }
    holder->ended = true;
    if (holder->renews) {
        sem_post(&holder->wake);
        pthread_join(holder->thread, NULL);
        holder->renews = false;
    }
}

static void free_holder(td_holder *holder)
{
    td_client_release(holder->client);
    free(holder->run);
    free(holder->launch);
    free(holder);
}

static void enlist(td_holder *holder)
{
    td_lock_take(&holders_lock);
    td_list_push(&holders, &holder->node);
    td_lock_give(&holders_lock);
}

/* False if the process's exit has taken it. */
static bool claim(td_holder *holder)
{
    td_lock_take(&holders_lock);
    bool listed = !td_list_empty(&holder->node);
    td_list_remove(&holder->node);
    td_lock_give(&holders_lock);
    return listed;
}

/* Holders stay allocated, since a later handler or another thread may yet finish them. */
static void end_all(int status, void *unused)
{
    static td_holder *last;
    (void)unused;
    char message[32];
    snprintf(message, sizeof message, "exit status %d", status);
    for (td_error ignored;;) {
        td_lock_take(&holders_lock);
        td_list *node = td_list_pop(&holders);
        td_lock_give(&holders_lock);
        if (!node) {
            return;
        }
        td_holder *holder = TD_OWNER(node, td_holder, node);
        holder->ended_before = last;
        last = holder;
        if (!holder->ended) {
            td_client_flush(holder->client, NULL, &ignored);
            end(holder, status ? "Exit" : NULL, status ? message : NULL);
        }
        release_aside(holder, &ignored);
    }
}

static void forget_parents(void)
{
    td_list_init(&holders);
    holders_lock = false;
}

static void install_handlers(void)
{
    pthread_atfork(NULL, NULL, forget_parents);
    on_exit(end_all, NULL);
}

static td_code configure(td_holder *holder, const char *run, const td_arg *options, td_error *err)
{
    double worker = 0, lease = TD_DEFAULT_LEASE;
    TD_TRY(td_args_check_keys(options, (const char *[]){"worker", "launch", "attr", "lease", NULL},
                              err));
    TD_TRY(td_args_number(options, "worker", &worker, err));
    TD_TRY(td_args_number(options, "lease", &lease, err));
    TD_TRY(td_args_bool(options, "attr", &holder->attr, err));
    const td_arg *launch = td_args_find(options, "launch");
    if (!(worker >= INT32_MIN && worker <= INT32_MAX && lease >= 2 && lease <= INT32_MAX) ||
        (launch && launch->kind != TD_IS_TEXT)) {
        return td_fail(err, TD_ERR_INVALID,
                       "worker must fit int32, lease be at least 2 seconds, and launch be text");
    }
    holder->worker = (int32_t)worker;
    holder->lease = (int64_t)lease;
    holder->run = strdup(run);
    holder->launch = strdup(launch ? launch->as.pointer : "");
    td_origin_find(&holder->origin);
    return holder->run && holder->launch ? TD_OK : td_fail_memory(err);
}

/* If the daemon may not know where it stands, the process's exit tells it again. */
static void discard(td_holder *holder, td_code outcome)
{
    if (outcome == TD_ERR_CONNECTION || outcome == TD_ERR_INTERRUPTED || outcome == TD_WOULD_WAIT) {
        holder->ended = true;
        enlist(holder);
    } else {
        free_holder(holder);
    }
}

td_code td_client_hold(td_client *client, const char *run, const td_arg *options,
                       td_holder **holder, td_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
    TD_TRY(td_require(client, "the client", err));
    TD_TRY(td_require(run, "the run", err));
    td_holder *made = calloc(1, sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    made->client = td_client_retain(client);
    made->id = td_random_seed();
    made->pid = getpid();
    int64_t lease = 0;
    td_code code = configure(made, run, options, err);
    code = code == TD_OK ? hold(made, client, false, &lease, err) : code;
    code = code == TD_OK && lease ? start_renewing(made, err) : code;
    if (code != TD_OK) {
        discard(made, code);
        return code;
    }
    enlist(made);
    if (holder) {
        *holder = made;
    }
    return TD_OK;
}

td_code td_holder_leave(td_holder *holder, const char *type, const char *message, bool patient,
                        td_error *err)
{
    if (holder->pid != getpid()) {
        free_holder(holder);
        return TD_OK;
    }
    if (!claim(holder)) {
        return TD_OK;
    }
    end(holder, type, message);
    td_client *client = holder->client;
    bool is_usable = !client->closed && !client->gave_up; /* a full disk blocks it, not another */
    td_code code = patient && is_usable ? release(holder, client, err) : release_aside(holder, err);
    discard(holder, code);
    return code;
}

td_code td_holder_finish(td_holder *holder, const char *type, const char *message, td_error *err)
{
    if (!holder) {
        return TD_OK;
    }
    td_code code = holder->client->closed ? TD_OK : td_client_flush(holder->client, NULL, err);
    if (code == TD_OK) {
        return td_holder_leave(holder, type, message, true, err);
    }
    td_error later;
    bool refused = code != TD_ERR_CONNECTION;
    td_holder_leave(holder, type, refused && !type && !message ? err->message : message, refused,
                    &later);
    return code;
}
