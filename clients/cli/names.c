#include "cli/names.h"

#include <stdlib.h>

#include "cli/display/numbers.h"
#include "cli/display/terminal.h"
#include "cli/json/write.h"
#include "relay/relay.h"

static bool add_name(void *context, const msgpack_object *item)
{
    name_list *list = context;
    td_str name = get_text(item, "name");
    bool added =
        td_bytes_append(&list->names, name.data, name.size) && td_bytes_append(&list->names, "", 1);
    check_memory(added);
    list->count++;
    return true;
}

td_code find_names(session *self, const char *method, const char *pattern, name_list *list,
                   td_error *err)
{
    list->noun = strcmp(method, "runs") == 0 ? "run" : "buffer";
    return for_each(self, method, pattern, add_name, list, err);
}

typedef struct idle_search {
    name_list *list;
    json_object *running; /* has their names as its keys */
    bool spares_own;      /* without their notes, sync and the bridge would copy everything again */
} idle_search;

static bool is_running(const msgpack_object *run)
{
    return td_str_is(get_text(run, "status"), "running");
}

static char *copy_of(td_str text)
{
    return checked(strndup(text.data ? text.data : "", text.size));
}

static bool note_if_running(void *context, const msgpack_object *run)
{
    if (is_running(run)) {
        char *name = copy_of(get_text(run, "name"));
        check_memory(json_object_object_add(context, name, NULL) == 0);
        free(name);
    }
    return true;
}

static bool add_if_idle(void *context, const msgpack_object *item)
{
    idle_search *search = context;
    char *run = copy_of(get_text(item, "run"));
    if (get_number(item, "updated") <= search->list->until && !is_running(item) &&
        !(search->spares_own && starts_with(get_text(item, "name"), OWN_PREFIX)) &&
        !json_object_object_get_ex(search->running, run, NULL)) {
        add_name(search->list, item);
    }
    free(run);
    return true;
}

td_code find_idle_names(session *self, const char *method, const char *pattern, double until,
                        name_list *list, td_error *err)
{
    bool of_runs = strcmp(method, "runs") == 0;
    *list = (name_list){.noun = of_runs ? "run" : "buffer", .is_idle = true, .until = until};
    idle_search search = {list, checked(json_object_new_object()),
                          !starts_with(td_str_from(pattern), OWN_PREFIX)};
    td_code code =
        of_runs ? TD_OK : for_each(self, "runs", NULL, note_if_running, search.running, err);
    code = code == TD_OK ? for_each(self, method, pattern, add_if_idle, &search, err) : code;
    json_object_put(search.running);
    return code;
}

td_code call_on_names(session *self, name_list *list, const char *method, json_object *argument,
                      const char *doing, td_error *err)
{
    char *name = list->names.data, *kept = name;
    for (int64_t left = list->count, done = 0; left > 0; left--) {
        size_t size = strlen(name) + 1;
        const msgpack_object *result = NULL;
        request question = request_new(method, td_str_from(name));
        if (argument) {
            request_add(&question, json_object_get(argument));
        }
        if (list->is_idle) {
            request_set(&question, "until", checked(json_object_new_double(list->until)));
        }
        session_forget(self);
        if (ask(self, question, &result, err) != TD_OK) {
            return td_error_prefix(err, "after %s %s", doing, format_count(done).text);
        }
        if (list->is_idle && !result->via.boolean) {
            list->count--;
        } else {
            kept = (char *)memmove(kept, name, size) + size;
            done++;
        }
        name += size;
    }
    return TD_OK;
}

td_code call_on_buffer_or_run(session *self, const char *of_buffer, const char *of_run,
                              json_object *argument, td_error *err)
{
    const msgpack_object *nothing = NULL;
    td_code code = TD_ERR_NOT_FOUND;
    bool only_runs = self->args->options[OPT_RUNS] != NULL;
    for (int is_run = only_runs; is_run <= 1 && code == TD_ERR_NOT_FOUND; is_run++) {
        request question = request_new(is_run ? of_run : of_buffer, subject(self));
        request_add(&question, json_object_get(argument));
        code = ask(self, question, &nothing, err);
    }
    json_object_put(argument);
    return code == TD_ERR_NOT_FOUND && !only_runs
               ? td_fail(err, code, "there is no buffer or run \"%.200s\"", self->args->words[0])
               : code;
}

void print_names(const name_list *list, const char *done, bool json)
{
    if (json) {
        const char *name = list->names.data;
        for (int64_t i = 0; i < list->count; i++, name += strlen(name) + 1) {
            fputs(i ? ", " : "[", stdout);
            write_json_string(stdout, td_str_from(name));
        }
        puts(list->count ? "]" : "[]");
    } else if (on_terminal()) {
        printf("%s %s %s%s\n", done, format_count(list->count).text, list->noun,
               plural(list->count));
    }
}
