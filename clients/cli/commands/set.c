/* set. */
#include "cli/commands.h"
#include "cli/names.h"
#include "cli/pairs.h"

static td_code set_matches(session *self, json_object *attrs, name_list *list, td_error *err)
{
    const char *pattern = self->args->words[0], *method = "set_run";
    bool filters = self->args->options[OPT_WHERE] != NULL;
    TD_TRY(find_names(self, "runs", pattern, list, err));
    if (list->count == 0 && !filters) {
        method = "set_attrs";
        TD_TRY(find_names(self, "list", pattern, list, err));
    }
    if (list->count == 0) {
        return td_fail(err, TD_ERR_NOT_FOUND, "no run %smatches \"%.200s\"%s",
                       filters ? "" : "or buffer ", pattern, filters ? " and the filter" : "");
    }
    TD_TRY(call_on_names(self, list, method, attrs, "changing", err));
    print_names(list, "changed", self->json);
    return TD_OK;
}

td_code run_set(session *self, td_error *err)
{
    json_object *attrs = checked(json_object_new_object());
    name_list list = {0};
    td_code code = read_pairs(self->args, parse_json_or_word, attrs, err);
    code = code == TD_OK ? set_matches(self, attrs, &list, err) : code;
    json_object_put(attrs);
    td_bytes_free(&list.names);
    return code;
}
