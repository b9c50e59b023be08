/* drain and claim. They print every row, even on a terminal, since none will be seen again. */
#include <errno.h>
#include <stdio_ext.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/display/rows.h"

static request ask_for_rows(session *self, const char *method)
{
    request question = request_new(method, subject(self));
    request_forward(&question, self->args, OPT(LIMIT) | OPT(MIN_ROWS) | OPT(TIMEOUT) | OPT(LEASE));
    return question;
}

td_code run_drain(session *self, td_error *err)
{
    td_value rows;
    TD_TRY(ask_value(self, ask_for_rows(self, "drain"), &rows, err));
    print_all_rows(&rows, self->json);
    return TD_OK;
}

static td_code hand_to_output(const session *self, const td_value *rows, td_error *err)
{
    print_all_rows(rows, self->json);
    return fflush(stdout) == 0 && !ferror(stdout)
               ? TD_OK
               : td_fail(err, TD_ERR_IO, "cannot write the output: %s", strerror(errno));
}

/* Only the command's exit status counts, since it need not read all the rows. */
static td_code hand_to_command(const session *self, const td_value *rows, const char *script,
                               td_error *err)
{
    FILE *input = popen(script, "w"); /* NOLINT(cert-env33-c): the user's own command */
    if (!input) {
        return td_fail(err, TD_ERR_IO, "cannot run the command: %s", strerror(errno));
    }
    int output = dup(STDOUT_FILENO);
    if (output >= 0) {
        dup2(fileno(input), STDOUT_FILENO);
        print_all_rows(rows, self->json);
        fflush(stdout);
        __fpurge(stdout);
        clearerr(stdout);
        dup2(output, STDOUT_FILENO);
        close(output);
    }
    int status = pclose(input);
    return output >= 0 && WIFEXITED(status) && WEXITSTATUS(status) == 0
               ? TD_OK
               : td_fail(err, TD_ERR_IO, "the command failed");
}

td_code run_claim(session *self, td_error *err)
{
    const char *script = json_object_get_string(self->args->options[OPT_EXEC]);
    const msgpack_object *lent = NULL, *ended = NULL;
    td_value rows;
    TD_TRY(ask(self, ask_for_rows(self, "claim"), &lent, err));
    TD_TRY(read_value(self, get(lent, "rows"), &rows, err));
    int64_t claim = get_integer(lent, "claim");
    td_code code = !script ? hand_to_output(self, &rows, err)
                   : claim ? hand_to_command(self, &rows, script, err)
                           : TD_OK;
    request verdict = request_new(code == TD_OK ? "confirm" : "unclaim", subject(self));
    request_add(&verdict, json_integer(claim));
    if (code == TD_OK) {
        return ask(self, verdict, &ended, err);
    }
    ask(self, verdict, &ended, &(td_error){0});
    return td_error_append(err, ", so the rows are offered again");
}
