/* rm. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/display/numbers.h"
#include "cli/display/terminal.h"
#include "cli/json/write.h"

#define NAMES_SHOWN 10

typedef struct doomed {
    const char *noun;
    td_bytes names; /* each ends in a NUL */
    int64_t count;
} doomed;

static bool add_name(void *context, const msgpack_object *item)
{
    doomed *list = context;
    td_str name = get_text(item, "name");
    bool added =
        td_bytes_append(&list->names, name.data, name.size) && td_bytes_append(&list->names, "", 1);
    checked(added ? list : NULL);
    list->count++;
    return true;
}

static bool confirmed(const doomed *list)
{
    const char *name = list->names.data;
    for (int64_t i = 0; i < TD_MIN(list->count, NAMES_SHOWN); i++, name += strlen(name) + 1) {
        fputs("  ", stderr);
        write_text(stderr, td_str_from(name));
        putc('\n', stderr);
    }
    if (list->count > NAMES_SHOWN) {
        fprintf(stderr, "  and %s more\n", format_count(list->count - NAMES_SHOWN).text);
    }
    fprintf(stderr, "Delete these %s %ss? [y/N] ", format_count(list->count).text, list->noun);
    char answer[100];
    return fgets(answer, sizeof answer, stdin) &&
           (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0);
}

static td_code delete_all(session *self, const doomed *list, const char *method, td_error *err)
{
    const char *name = list->names.data;
    for (int64_t i = 0; i < list->count; i++, name += strlen(name) + 1) {
        const msgpack_object *existed = NULL;
        session_forget(self);
        if (ask(self, request_new(method, td_str_from(name)), &existed, err) != TD_OK) {
            return td_error_prefix(err, "after deleting %s", format_count(i).text);
        }
    }
    return TD_OK;
}

static void print_deleted(const doomed *list, bool json)
{
    if (json) {
        const char *name = list->names.data;
        for (int64_t i = 0; i < list->count; i++, name += strlen(name) + 1) {
            fputs(i ? ", " : "[", stdout);
            write_json_string(stdout, td_str_from(name));
        }
        puts("]");
    } else if (on_terminal()) {
        printf("deleted %s %s%s\n", format_count(list->count).text, list->noun,
               plural(list->count));
    }
}

static td_code remove_matches(session *self, doomed *list, bool runs, td_error *err)
{
    const char *pattern = self->args->words[0];
    TD_TRY(for_each(self, runs ? "runs" : "list", pattern, add_name, list, err));
    if (list->count == 0) {
        TD_TRY(runs ? TD_OK : for_each(self, "runs", pattern, add_name, list, err));
        return td_fail(err, TD_ERR_NOT_FOUND, "no %s matches \"%.200s\"%s", list->noun, pattern,
                       list->count > 0 ? "; to delete a run, add --runs" : "");
    }
    bool asks = list->count > 1 && !self->args->options[OPT_YES] && isatty(STDIN_FILENO);
    if (asks && !confirmed(list)) {
        return td_fail(err, TD_ERR_DENIED, "nothing was deleted");
    }
    TD_TRY(delete_all(self, list, runs ? "delete_run" : "delete", err));
    print_deleted(list, self->json);
    return TD_OK;
}

td_code run_rm(session *self, td_error *err)
{
    bool runs = self->args->options[OPT_RUNS] != NULL;
    doomed list = {.noun = runs ? "run" : "buffer"};
    td_code code = remove_matches(self, &list, runs, err);
    td_bytes_free(&list.names);
    return code;
}
