/* rm and ttl. */
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/display/numbers.h"
#include "cli/display/terminal.h"
#include "cli/names.h"

#define NAMES_SHOWN 10

static void write_names(FILE *out, const name_list *list, int64_t count, const char *indent)
{
    const char *name = list->names.data;
    for (int64_t i = 0; i < count; i++, name += strlen(name) + 1) {
        fputs(indent, out);
        write_text(out, td_str_from(name));
        putc('\n', out);
    }
}

static bool confirmed(const name_list *list)
{
    write_names(stderr, list, TD_MIN(list->count, NAMES_SHOWN), "  ");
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
    json_object *const *options = self->args->options;
    const char *pattern = self->args->count ? self->args->words[0] : "*";
    if (options[OPT_OLDER_THAN]) {
        double until = td_unix_time() - json_object_get_double(options[OPT_OLDER_THAN]);
        TD_TRY(find_idle_names(self, runs ? "runs" : "list", pattern, until, list, err));
    } else {
        TD_TRY(find_names(self, runs ? "runs" : "list", pattern, list, err));
    }
    /* A regular clearing up that finds nothing old has not failed. */
    if (list->count == 0 && !options[OPT_OLDER_THAN]) {
        TD_TRY(runs ? TD_OK : find_names(self, "runs", pattern, list, err));
        return td_fail(err, TD_ERR_NOT_FOUND, "no %s matches \"%.200s\"%s", runs ? "run" : "buffer",
                       pattern,
                       list->count > 0      ? "; to delete a run, add --runs"
                       : options[OPT_WHERE] ? " and the filter"
                                            : "");
    }
    if (options[OPT_DRY_RUN]) {
        if (!self->json) {
            write_names(stdout, list, list->count, "");
        }
        print_names(list, "would delete", self->json);
        return TD_OK;
    }
    bool asks = list->count > 1 && !options[OPT_YES] && isatty(STDIN_FILENO);
    if (asks && !confirmed(list)) {
        return td_fail(err, TD_ERR_DENIED, "nothing was deleted");
    }
    TD_TRY(call_on_names(self, list, runs ? "delete_run" : "delete", NULL, "deleting", err));
    print_names(list, "deleted", self->json);
    return TD_OK;
}

td_code run_ttl(session *self, td_error *err)
{
    const char *word = self->args->words[1];
    json_object *ttl = NULL;
    if (strcmp(word, "none") != 0 && parse_time_span(word, &ttl, err) != TD_OK) {
        return err->code;
    }
    return call_on_buffer_or_run(self, "set_ttl", "set_run_ttl", ttl, err);
}

td_code run_rm(session *self, td_error *err)
{
    bool runs = self->args->options[OPT_RUNS] != NULL;
    bool filters = self->args->options[OPT_WHERE] != NULL;
    if (filters && !runs) {
        return td_fail(err, TD_ERR_USAGE, "--where chooses runs, so it needs --runs");
    }
    if (!filters && !self->args->options[OPT_OLDER_THAN] && self->args->count == 0) {
        return td_fail(err, TD_ERR_USAGE, "rm needs PATTERN");
    }
    name_list list = {0};
    td_code code = remove_matches(self, &list, runs, err);
    td_bytes_free(&list.names);
    return code;
}
