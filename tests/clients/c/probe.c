/* A client that tests steer. Its argument is `retry`. It connects, and prints the outcome. For
 * each line that it reads, it then makes the call of that name, and prints its outcome. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tensord.h>

static td_code act(td_client *td, const char *action, td_error *err)
{
    const td_arg *name_and_row = TD_ARGS(td_text(NULL, "probe"), td_int(NULL, 1));
    if (strcmp(action, "tail") == 0) {
        return td_client_tail(td, "probe", 0, TD_ARGS(td_int("timeout", 60)), NULL, err);
    }
    if (strcmp(action, "nowait") == 0) {
        return td_client_call_nowait(td, "append", name_and_row, NULL, err);
    }
    if (strcmp(action, "close") == 0) {
        return td_client_close(td, err);
    }
    if (strcmp(action, "values") == 0) {
        return td_client_values(td, "probe", NULL, NULL, err);
    }
    return td_client_call(td, action, strcmp(action, "append") == 0 ? name_and_row : NULL, NULL,
                          NULL, err);
}

static void say(td_code code, const td_error *err)
{
    printf("%s%s%s\n", td_code_name(code), code ? ": " : "", code ? err->message : "");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    sigset_t blocked; /* state that a daemon must not inherit */
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGUSR2, SIG_IGN);

    td_error err;
    td_client *td = NULL;
    say(td_client_connect(NULL, TD_ARGS(td_float("retry", strtod(argv[argc - 1], NULL))), &td,
                          &err),
        &err);
    for (char action[64]; td && scanf("%63s", action) == 1;) {
        say(act(td, action, &err), &err);
    }
    td_client_release(td);
    bool has_child = waitpid(-1, NULL, WNOHANG | __WALL) >= 0;
    return has_child;
}
