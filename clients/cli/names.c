#include "cli/names.h"

#include "cli/display/numbers.h"
#include "cli/display/terminal.h"
#include "cli/json/write.h"

static bool add_name(void *context, const msgpack_object *item)
{
    name_list *list = context;
    td_str name = get_text(item, "name");
    bool added =
        td_bytes_append(&list->names, name.data, name.size) && td_bytes_append(&list->names, "", 1);
    checked(added ? list : NULL);
    list->count++;
    return true;
}

td_code find_names(session *self, const char *method, const char *pattern, name_list *list,
                   td_error *err)
{
    list->noun = strcmp(method, "runs") == 0 ? "run" : "buffer";
    return for_each(self, method, pattern, add_name, list, err);
}

td_code call_on_names(session *self, const name_list *list, const char *method,
                      json_object *argument, const char *doing, td_error *err)
{
    const char *name = list->names.data;
    for (int64_t i = 0; i < list->count; i++, name += strlen(name) + 1) {
        const msgpack_object *result = NULL;
        request question = request_new(method, td_str_from(name));
        if (argument) {
            request_add(&question, json_object_get(argument));
        }
        session_forget(self);
        if (ask(self, question, &result, err) != TD_OK) {
            return td_error_prefix(err, "after %s %s", doing, format_count(i).text);
        }
    }
    return TD_OK;
}

void print_names(const name_list *list, const char *done, bool json)
{
    if (json) {
        const char *name = list->names.data;
        for (int64_t i = 0; i < list->count; i++, name += strlen(name) + 1) {
            fputs(i ? ", " : "[", stdout);
            write_json_string(stdout, td_str_from(name));
        }
        puts("]");
    } else if (on_terminal()) {
        printf("%s %s %s%s\n", done, format_count(list->count).text, list->noun,
               plural(list->count));
    }
}
