/* mv. */
#include "cli/commands.h"

td_code run_mv(session *self, td_error *err)
{
    td_str name = td_str_from(self->args->words[0]);
    const msgpack_object *nothing = NULL;
    for (bool is_run = self->args->options[OPT_RUNS] != NULL;; is_run = true) {
        request move = request_new(is_run ? "rename_run" : "rename", name);
        request_add(&move, json_object_new_string(self->args->words[1]));
        td_code code = ask(self, move, &nothing, err);
        if (code != TD_ERR_NOT_FOUND || self->args->options[OPT_RUNS]) {
            return code;
        }
        if (is_run) {
            return td_fail(err, code, "there is no buffer or run \"%.*s\"", TD_STR_ARG(name));
        }
    }
}
