/* values and tail. */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/display/numbers.h"
#include "cli/display/rows.h"
#include "cli/display/tensor.h"
#include "cli/display/terminal.h"
#include "cli/field.h"
#include "cli/slice.h"

/* What a terminal gets before rows are left out: when none were named, and when some were. */
#define ROWS_SHOWN 20
#define MATRIX_ROWS_SHOWN 4
#define SLICED_ROWS_SHOWN 100

#define TAIL_ROWS 10
#define FOLLOW_PAGE_ROWS 4096

static bool is_kind(const msgpack_object *info, const char *kind)
{
    return td_str_is(get_text(info, "kind"), kind);
}

static td_code fetch(session *self, const msgpack_object *info, td_slice range, td_value *rows,
                     td_error *err)
{
    td_member_keys path = find_field(self, get(info, "spec"));
    request question = request_new("values", subject(self));
    request_set(&question, "start", range.has_start ? json_integer(range.start) : NULL);
    request_set(&question, "stop", range.has_stop ? json_integer(range.stop) : NULL);
    request_set(&question, "step", json_integer(range.step));
    request_member(&question, path);
    TD_TRY(ask_value(self, question, rows, err));
    return pick_member(rows, path, err);
}

/* Fetches only what it shows: the two ends of the range. */
static td_code show_rows(session *self, const msgpack_object *info, td_slice range, int64_t most,
                         td_error *err)
{
    td_stride stride = td_slice_resolve(range, get_integer(info, "size"));
    int64_t first = stride.first, count = stride.count;
    if (count == 0) {
        print_in(stdout, INK_DIM, "(no rows)\n");
        return TD_OK;
    }
    bool elided = count > most;
    int64_t each = elided ? most / 2 : count;
    numbered_rows parts[] = {{.first = first, .step = range.step},
                             {.first = first + (count - each) * range.step, .step = range.step}};
    for (int i = 0; i <= elided; i++) {
        TD_TRY(
            fetch(self, info, slice_from(parts[i].first, each, range.step), &parts[i].value, err));
    }
    print_rows(parts, 1 + elided, is_kind(info, "metric"));
    if (elided) {
        print_in(stdout, INK_DIM, "(%s rows; a pipe or --json gets them all)\n",
                 format_count(count).text);
    }
    return TD_OK;
}

static td_code print_range(session *self, const msgpack_object *info, td_slice range, int64_t most,
                           td_error *err)
{
    if (on_terminal() && !self->json) {
        return show_rows(self, info, range, most, err);
    }
    td_value rows;
    TD_TRY(fetch(self, info, range, &rows, err));
    print_all_rows(&rows, self->json);
    return TD_OK;
}

static td_code print_accumulator(session *self, const msgpack_object *info, td_error *err)
{
    td_value value;
    const td_value *member = NULL;
    TD_TRY(ask_value(self, request_new("values", subject(self)), &value, err));
    TD_TRY(td_value_find_field(&value, find_field(self, get(info, "spec")), &member, err));
    print_tensor(member, self->json);
    return TD_OK;
}

td_code run_values(session *self, td_error *err)
{
    const char *sliced = self->args->words[1];
    td_slice range = {.step = 1};
    if (sliced) {
        TD_TRY(parse_slice(sliced, &range, err));
    }
    const msgpack_object *info = NULL;
    TD_TRY(ask(self, request_new("info", subject(self)), &info, err));
    if (is_kind(info, "accumulator") && !sliced) {
        return print_accumulator(self, info, err);
    }
    int64_t size = get_integer(info, "size");
    if (sliced && !strchr(sliced, ':') && td_slice_resolve(range, size).count == 0) {
        return td_fail(err, TD_ERR_RANGE, "\"%.*s\" has %" PRId64 " row%s, so there is no row %s",
                       TD_STR_ARG(subject(self)), size, plural(size), sliced);
    }
    const msgpack_object *shape = get(get(info, "spec"), "shape");
    bool matrices = shape->type == MSGPACK_OBJECT_ARRAY && shape->via.array.size > 1;
    int64_t most = sliced ? SLICED_ROWS_SHOWN : matrices ? MATRIX_ROWS_SHOWN : ROWS_SHOWN;
    return print_range(self, info, range, most, err);
}

/* Where a follower has got to. */
typedef struct place {
    char id[100];     /* empty until rows have come */
    int64_t position; /* or, at first, minus the rows wanted */
} place;

static td_code print_next_page(session *self, place *at, td_error *err)
{
    request question = request_new("tail", subject(self));
    request_add(&question, json_integer(at->position));
    request_set(&question, "limit", json_integer(FOLLOW_PAGE_ROWS));
    request_set(&question, "id", at->id[0] ? json_text(td_str_from(at->id)) : NULL);
    request_forward(&question, self->args, OPT(ON_GAP));
    const msgpack_object *page = NULL, *info = NULL;
    TD_TRY(ask(self, question, &page, err));
    numbered_rows rows = {.first = get_integer(page, "first"), .step = 1};
    TD_TRY(read_value(self, get(page, "rows"), &rows.value, err));

    TD_TRY(ask(self, request_new("info", subject(self)), &info, err));
    const td_value *member = NULL;
    TD_TRY(td_value_find_field(&rows.value, find_field(self, get(info, "spec")), &member, err));
    rows.value = *member;

    int64_t missed = at->position >= 0 ? rows.first - at->position : 0;
    if (missed > 0) {
        complain("%s row%s went unseen", format_count(missed).text, plural(missed));
    }
    if (on_terminal() && !self->json) {
        print_arriving_rows(&rows, is_kind(info, "metric"));
    } else {
        print_json_rows(&rows.value);
    }
    snprintf(at->id, sizeof at->id, "%.*s", TD_STR_ARG(get_text(page, "id")));
    at->position = get_integer(page, "next");
    return TD_OK;
}

static td_code find_start(session *self, int64_t count, place *at, td_error *err)
{
    const msgpack_object *info = NULL;
    *at = (place){0};
    TD_TRY(ask(self, request_new("info", subject(self)), &info, err));
    at->position = count > 0 ? -count : get_integer(info, "total");
    return TD_OK;
}

static td_code follow(session *self, int64_t count, td_error *err)
{
    session_follow(self);
    place at;
    td_code code = find_start(self, count, &at, err);
    if (code == TD_ERR_NOT_FOUND) {
        complain("waiting for \"%s\" to exist", self->args->words[0]);
        code = TD_OK;
    }
    while (code == TD_OK && fflush(stdout) == 0 && !should_stop()) {
        session_forget(self);
        code = print_next_page(self, &at, err);
        if (code == TD_ERR_NOT_FOUND && (code = find_start(self, count, &at, err)) == TD_OK) {
            complain("\"%s\" was rewound or replaced; starting again", self->args->words[0]);
        }
    }
    return code;
}

td_code run_tail(session *self, td_error *err)
{
    json_object *asked = self->args->options[OPT_ROWS];
    int64_t count = asked ? json_object_get_int64(asked) : TAIL_ROWS;
    if (self->args->options[OPT_FOLLOW]) {
        return follow(self, count, err);
    }
    const msgpack_object *info = NULL;
    TD_TRY(ask(self, request_new("info", subject(self)), &info, err));
    td_slice newest = {.has_start = true, .start = count > 0 ? -count : INT64_MAX, .step = 1};
    return print_range(self, info, newest, INT64_MAX, err);
}
