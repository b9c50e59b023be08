#include "client/spawn.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define GO_BETWEEN_STACK (256 * TD_KIB)

static const char program_name[] = "tensord";

typedef struct launch {
    const char *program;
    char *const *arguments;
    char **environment;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    pid_t pid;
    int failure;
} launch;

static bool resolve_program(const char *path, char found[PATH_MAX])
{
    struct stat status;
    return path && realpath(path, found) && stat(found, &status) == 0 && S_ISREG(status.st_mode) &&
           access(found, X_OK) == 0;
}

static bool find_beside(const char *file, const char *step, char found[PATH_MAX])
{
    char real[PATH_MAX], path[2 * PATH_MAX];
    if (!file || !realpath(file, real)) {
        return false;
    }
    snprintf(path, sizeof path, "%s/%s/%s", dirname(real), step, program_name);
    return resolve_program(path, found);
}

const char *td_find_daemon(const char *preferred, char found[PATH_MAX])
{
    Dl_info library = {0};
    dladdr(program_name, &library);
    bool near = resolve_program(preferred, found) || find_beside("/proc/self/exe", ".", found) ||
                find_beside(library.dli_fname, ".", found) ||
                find_beside(library.dli_fname, "../bin", found) ||
                find_beside(library.dli_fname, "../../bin", found);
    return near ? found : program_name;
}

/* What systemd told this process is not meant for the daemon. */
static char **make_environment(void)
{
    static const char *const withheld[] = {"LISTEN_", "NOTIFY_SOCKET=", "WATCHDOG_"};
    size_t count = 0, kept = 0;
    while (environ && environ[count]) {
        count++;
    }
    char **environment = calloc(count + 1, sizeof *environment);
    for (size_t i = 0; environment && i < count; i++) {
        bool keep = true;
        for (size_t k = 0; k < TD_COUNT(withheld); k++) {
            keep = keep && strncmp(environ[i], withheld[k], strlen(withheld[k])) != 0;
        }
        if (keep) {
            environment[kept++] = environ[i];
        }
    }
    return environment;
}

static bool detach(launch *plan, const char *log)
{
    sigset_t none, all;
    sigemptyset(&none);
    memset(&all, 0xff, sizeof all); /* sigfillset omits libc's own two, which would stay ignored */
    posix_spawn_file_actions_t *actions = &plan->actions;
    short flags = POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    return !posix_spawnattr_setflags(&plan->attributes, flags) &&
           !posix_spawnattr_setsigmask(&plan->attributes, &none) &&
           !posix_spawnattr_setsigdefault(&plan->attributes, &all) &&
           !posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) &&
           !posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, log,
                                             O_WRONLY | O_APPEND | O_CREAT, 0600) &&
           !posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, STDERR_FILENO) &&
           !posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1) &&
           !posix_spawn_file_actions_addchdir_np(actions, "/");
}

static int go_between(void *context)
{
    launch *plan = context;
    plan->failure = posix_spawnp(&plan->pid, plan->program, &plan->actions, &plan->attributes,
                                 plan->arguments, plan->environment);
    return 0;
}

/* The daemon's parent exits at once, so this process is left no zombie. Unlike fork, this clone
 * copies no memory, runs no atfork handler and raises no SIGCHLD. */
static void launch_through_go_between(launch *plan, char *stack)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t between = clone(go_between, stack + GO_BETWEEN_STACK, CLONE_VM | CLONE_VFORK, plan);
    if (between < 0) {
        plan->failure = errno;
    } else {
        waitpid(between, NULL, __WALL);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

td_code td_spawn_daemon(const char *preferred, char *const *arguments, const char *log, pid_t *pid,
                        td_error *err)
{
    char found[PATH_MAX];
    launch plan = {.program = td_find_daemon(preferred, found),
                   .arguments = arguments,
                   .environment = make_environment(),
                   .failure = ENOMEM};
    char *stack = malloc(GO_BETWEEN_STACK);
    posix_spawn_file_actions_init(&plan.actions);
    posix_spawnattr_init(&plan.attributes);
    if (stack && plan.environment && detach(&plan, log)) {
        launch_through_go_between(&plan, stack);
    }
    posix_spawnattr_destroy(&plan.attributes);
    posix_spawn_file_actions_destroy(&plan.actions);
    free(stack);
    free(plan.environment);
    if (plan.failure == ENOENT && plan.program == program_name) {
        return td_fail(err, TD_ERR_IO, "the program tensord is not beside this one, nor on PATH");
    }
    if (plan.failure) {
        return td_fail(err, TD_ERR_IO, "cannot run %s with its output in %s: %s", plan.program, log,
                       strerror(plan.failure));
    }
    *pid = plan.pid;
    return TD_OK;
}

/* A zombie, which a container with no init keeps for ever, has no program. */
bool td_process_runs(pid_t pid)
{
    char path[64], first = 0;
    snprintf(path, sizeof path, "/proc/%d/exe", (int)pid);
    return readlink(path, &first, 1) > 0 || errno != ENOENT;
}
