/* mv. */
#include "cli/commands.h"
#include "cli/names.h"

td_code run_mv(session *self, td_error *err)
{
    json_object *new_name = json_text(td_str_from(self->args->words[1]));
    return call_on_buffer_or_run(self, "rename", "rename_run", new_name, err);
}
