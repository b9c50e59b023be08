#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio_ext.h>

#include "cli/help.h"

/* A reader that has seen enough, or Ctrl-C while following, is no failure. */
static td_code finish_output(td_error *err)
{
    if ((!ferror(stdout) && fflush(stdout) == 0) || should_stop()) {
        __fpurge(stdout);
        return TD_OK;
    }
    return td_fail(err, TD_ERR_IO, "cannot write the output: %s", strerror(errno));
}

static td_code run(const arguments *parsed, td_error *err)
{
    td_code code = TD_OK;
    if (parsed->options[OPT_HELP]) {
        print_help(parsed->command);
    } else if (parsed->options[OPT_VERSION]) {
        puts("tensorctl " TD_VERSION);
    } else {
        session self = session_new(parsed);
        code = parsed->command->run(&self, err);
        session_free(&self);
    }
    return code == TD_OK || code == TD_ERR_INTERRUPTED ? finish_output(err) : code;
}

static int report(const td_error *err, const command *chosen)
{
    fflush(stdout);
    complain("%s", err->message);
    if (err->code == TD_ERR_USAGE) {
        fprintf(stderr, "Try 'tensorctl %s%s--help'.\n", chosen ? chosen->name : "",
                chosen ? " " : "");
        return EXIT_USAGE;
    }
    return err->code == TD_ERR_CONNECTION ? EXIT_NO_DAEMON : EXIT_REFUSED;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the widths of characters */
    signal(SIGPIPE, SIG_IGN);
    if (argc == 1) {
        print_help(NULL);
        return EXIT_USAGE;
    }
    arguments parsed;
    td_error err;
    bool failed = parse_arguments(argc, argv, &parsed, &err) || run(&parsed, &err);
    int status = failed ? report(&err, parsed.command) : 0;
    arguments_free(&parsed);
    return status;
}
