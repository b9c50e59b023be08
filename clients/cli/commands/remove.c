/* rm. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/display/numbers.h"
#include "cli/display/terminal.h"
#include "cli/names.h"

#define NAMES_SHOWN 10

static bool confirmed(const name_list *list)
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

static td_code remove_matches(session *self, name_list *list, bool runs, td_error *err)
{
    const char *pattern = self->args->count ? self->args->words[0] : "*";
    TD_TRY(find_names(self, runs ? "runs" : "list", pattern, list, err));
    if (list->count == 0) {
        TD_TRY(runs ? TD_OK : find_names(self, "runs", pattern, list, err));
        return td_fail(err, TD_ERR_NOT_FOUND, "no %s matches \"%.200s\"%s", runs ? "run" : "buffer",
                       pattern,
                       list->count > 0                  ? "; to delete a run, add --runs"
                       : self->args->options[OPT_WHERE] ? " and the filter"
                                                        : "");
    }
    bool asks = list->count > 1 && !self->args->options[OPT_YES] && isatty(STDIN_FILENO);
    if (asks && !confirmed(list)) {
        return td_fail(err, TD_ERR_DENIED, "nothing was deleted");
    }
    TD_TRY(call_on_names(self, list, runs ? "delete_run" : "delete", NULL, "deleting", err));
    print_names(list, "deleted", self->json);
    return TD_OK;
}

td_code run_rm(session *self, td_error *err)
{
    bool runs = self->args->options[OPT_RUNS] != NULL;
    bool filters = self->args->options[OPT_WHERE] != NULL;
    if (filters && !runs) {
        return td_fail(err, TD_ERR_USAGE, "--where chooses runs, so it needs --runs");
    }
    if (!filters && self->args->count == 0) {
        return td_fail(err, TD_ERR_USAGE, "rm needs PATTERN");
    }
    name_list list = {0};
    td_code code = remove_matches(self, &list, runs, err);
    td_bytes_free(&list.names);
    return code;
}
