/* import, export, sql and web, which the Python package runs. */
#include "cli/python.h"

#include <errno.h>
#include <unistd.h>

#include "cli/commands.h"

td_code run_in_python(session *self, td_error *err)
{
    const arguments *args = self->args;
    char own[PATH_MAX];
    const char *python = NULL;
    TD_TRY(find_python(args->command->name, own, &python, err));

    const char *head[] = {python, PYTHON_SAFE_PATH, "-m", "tensord"};
    const char **argv = checked(TD_ARENA_NEW(&self->arena, const char *, args->count + 11));
    const char **next = mempcpy(argv, head, sizeof head);
    if (args->options[OPT_ADDRESS]) {
        *next++ = "-a";
        *next++ = json_object_get_string(args->options[OPT_ADDRESS]);
    }
    if (args->options[OPT_DEADLINE]) {
        *next++ = "--deadline";
        *next++ = json_object_get_string(args->options[OPT_DEADLINE]);
    }
    if (self->json) {
        *next++ = "--json";
    }
    *next++ = args->command->name;
    memcpy(next, args->words, (args->count + 1) * sizeof *next);
    execvp(python, (char **)argv);
    return td_fail(err, TD_ERR_IO, "cannot run %.300s: %s", python, strerror(errno));
}
