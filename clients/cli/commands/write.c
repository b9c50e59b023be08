/* create, log, accumulate and call. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/display/numbers.h"
#include "cli/display/spec.h"
#include "cli/display/terminal.h"
#include "cli/json/write.h"
#include "cli/pairs.h"

td_code run_create(session *self, td_error *err)
{
    json_object *const *options = self->args->options;
    if (options[OPT_SPEC] && (options[OPT_DTYPE] || options[OPT_SHAPE])) {
        return td_fail(err, TD_ERR_USAGE, "--spec takes the place of --dtype and --shape");
    }
    json_object *spec = json_object_get(options[OPT_SPEC]);
    if (!spec) {
        spec = checked(json_object_new_object());
    }
    for (int id = OPT_DTYPE; id <= OPT_SHAPE; id++) {
        if (options[id]) {
            json_object_object_add(spec, option_table[id].name, json_object_get(options[id]));
        }
    }
    request question = request_new("create", subject(self));
    request_add(&question, spec);
    request_forward(&question, self->args, CREATE_OPTIONS);
    const msgpack_object *info = NULL;
    TD_TRY(ask(self, question, &info, err));
    if (self->json) {
        print_json(info);
    } else if (on_terminal()) {
        write_text(stdout, subject(self));
        fputs(": ", stdout);
        write_plainly(stdout, get(info, "kind"));
        fputs(" of ", stdout);
        write_spec(stdout, get(info, "spec"));
        putchar('\n');
    }
    return TD_OK;
}

/* Other programs print numbers that JSON lacks: .5, +1, 007, nan, inf. */
static td_code parse_logged_value(const char *text, json_object **value, td_error *err)
{
    char *end = NULL;
    errno = 0;
    double number = strtod(text, &end);
    bool long_integer = text[strspn(text, "-0123456789")] == '\0' && fabs(number) >= 0x1p63;
    if (*end != '\0' || long_integer || strpbrk(text, "xX") || (errno == ERANGE && isinf(number))) {
        return parse_json_or_word(text, value, err);
    }
    *value = checked(json_object_new_double(number));
    return TD_OK;
}

/* Asks, unless the request could not be put together. */
static td_code ask_unless(td_code failure, session *self, request question,
                          const msgpack_object **result, td_error *err)
{
    if (failure != TD_OK) {
        request_free(&question);
        return failure;
    }
    return ask(self, question, result, err);
}

td_code run_log(session *self, td_error *err)
{
    json_object *values = checked(json_object_new_object());
    td_code code = read_pairs(self->args, parse_logged_value, values, err);
    request question = request_new("log", subject(self));
    request_add(&question, values);
    request_forward(&question, self->args, OPT(STEP) | OPT(WORKER));
    const msgpack_object *result = NULL;
    TD_TRY(ask_unless(code, self, question, &result, err));
    if (self->json) {
        print_json(result);
    }
    return TD_OK;
}

td_code run_accumulate(session *self, td_error *err)
{
    json_object *value = NULL;
    TD_TRY(parse_json_argument(self->args->words[1], &value, err));
    request question = request_new("accumulate", subject(self));
    request_add(&question, value);
    request_forward(&question, self->args, OPT(OP) | OPT(WEIGHT) | OPT(INDICES));
    const msgpack_object *count = NULL;
    TD_TRY(ask(self, question, &count, err));
    if (self->json) {
        print_json(count);
    } else if (on_terminal()) {
        write_text(stdout, subject(self));
        printf(" has %s contribution%s\n", format_count(count->via.i64).text,
               plural(count->via.i64));
    }
    return TD_OK;
}

td_code run_call(session *self, td_error *err)
{
    request question = request_new(self->args->words[0], (td_str){0});
    td_code code = TD_OK;
    for (size_t i = 1; i < self->args->count && code == TD_OK; i++) {
        json_object *argument = NULL;
        code = parse_json_or_word(self->args->words[i], &argument, err);
        request_add(&question, argument);
    }
    const msgpack_object *result = NULL;
    TD_TRY(ask_unless(code, self, question, &result, err));
    print_json(result);
    return TD_OK;
}
