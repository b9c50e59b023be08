/* sample and gather. */
#include "cli/commands.h"
#include "cli/display/rows.h"

static td_code add_integer(json_object *list, const char *word, td_error *err)
{
    int64_t number = 0;
    if (!read_integer(td_str_from(word), &number)) {
        return td_fail(err, TD_ERR_USAGE, "expected a 64-bit integer, got '%.100s'", word);
    }
    json_object_array_add(list, json_integer(number));
    return TD_OK;
}

td_code run_sample(session *self, td_error *err)
{
    request question = request_new("sample", subject(self));
    if (add_integer(question.params, self->args->words[1], err) != TD_OK) {
        request_free(&question);
        return err->code;
    }
    request_forward(&question, self->args,
                    OPT(WINDOW) | OPT(EDGE) | OPT(PRIORITIZED) | OPT(SEED) | OPT(TIMEOUT));
    const msgpack_object *result = NULL;
    td_value value;
    TD_TRY(ask(self, question, &result, err));
    TD_TRY(read_value(self, self->json ? result : get(result, "rows"), &value, err));
    print_all_rows(&value, self->json);
    return TD_OK;
}

td_code run_gather(session *self, td_error *err)
{
    request question = request_new("gather", subject(self));
    json_object *indices = checked(json_object_new_array());
    request_add(&question, indices);
    for (size_t i = 1; i < self->args->count; i++) {
        if (add_integer(indices, self->args->words[i], err) != TD_OK) {
            request_free(&question);
            return err->code;
        }
    }
    request_forward(&question, self->args, OPT(WINDOW) | OPT(EDGE) | OPT(MASK));
    td_value rows;
    TD_TRY(ask_value(self, question, &rows, err));
    print_all_rows(&rows, self->json);
    return TD_OK;
}
