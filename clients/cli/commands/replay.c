/* priorities and cap. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/display/numbers.h"
#include "cli/display/tensor.h"
#include "cli/display/terminal.h"

/* `priorities` is NULL if the word is to be a position alone. */
static td_code add_word(json_object *positions, json_object *priorities, const char *word,
                        td_error *err)
{
    td_str head = {word, strcspn(word, "=")};
    const char *tail = word + head.size;
    int64_t position = 0;
    char *end = NULL;
    double priority = *tail ? strtod(tail + 1, &end) : 0;
    if (!read_integer(head, &position) || (priorities ? !end || end == tail + 1 || *end : *tail)) {
        return td_fail(err, TD_ERR_USAGE,
                       "expected each to be POSITION, or each POSITION=PRIORITY, got '%.100s'",
                       word);
    }
    json_object_array_add(positions, json_integer(position));
    if (priorities) {
        json_object_array_add(priorities, checked(json_object_new_double(priority)));
    }
    return TD_OK;
}

td_code run_priorities(session *self, td_error *err)
{
    bool sets = strchr(self->args->words[1], '=');
    request question = request_new(sets ? "set_priorities" : "priorities", subject(self));
    json_object *positions = checked(json_object_new_array()), *priorities = NULL;
    request_add(&question, positions);
    if (sets) {
        request_add(&question, priorities = checked(json_object_new_array()));
    }
    for (size_t i = 1; i < self->args->count; i++) {
        if (add_word(positions, priorities, self->args->words[i], err) != TD_OK) {
            request_free(&question);
            return err->code;
        }
    }
    const msgpack_object *result = NULL;
    TD_TRY(ask(self, question, &result, err));
    if (!sets) {
        td_value value;
        TD_TRY(read_value(self, result, &value, err));
        print_tensor(&value, self->json);
    } else if (self->json) {
        puts("null");
    }
    return TD_OK;
}

td_code run_cap(session *self, td_error *err)
{
    const char *word = self->args->words[1];
    int64_t max_rows = 0;
    bool lifts = strcmp(word, "none") == 0;
    if (!lifts && !read_integer(td_str_from(word), &max_rows)) {
        return td_fail(err, TD_ERR_USAGE, "expected a count of rows or 'none', got '%.100s'", word);
    }
    request question = request_new("set_max_rows", subject(self));
    request_add(&question, lifts ? NULL : json_integer(max_rows));
    const msgpack_object *removed = NULL;
    TD_TRY(ask(self, question, &removed, err));
    if (self->json) {
        printf("%" PRId64 "\n", removed->via.i64);
    } else if (on_terminal()) {
        printf("%s row%s gave way\n", format_count(removed->via.i64).text,
               plural(removed->via.i64));
    }
    return TD_OK;
}
