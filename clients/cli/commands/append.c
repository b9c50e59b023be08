/* append. Rows go in batches, each as much as the input had ready. A refused batch changes nothing,
 * so it is halved until the bad row stands alone, and exactly the rows before that one go in. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/display/numbers.h"
#include "cli/display/terminal.h"

#define READ_SIZE (256 * TD_KIB)
#define LINE_MAX_SIZE TD_GIB

typedef struct pending_row {
    size_t start, stop; /* in `packed` */
    int64_t line;
} pending_row;

typedef struct appender {
    session *session;
    const char *unit; /* what a message calls a row's place in the input */
    int64_t line;
    td_bytes packed, rows;
    bool in_batches;
    size_t batch_size; /* small enough that the client never sends it in pages */
    int64_t appended, size;
    int64_t first; /* the first answer, which with --position is not a size */
} appender;

static td_code send_rows(appender *self, const pending_row *rows, size_t count, td_error *err)
{
    json_object *priority = self->session->args->options[OPT_PRIORITY];
    json_object *timeout = self->session->args->options[OPT_TIMEOUT];
    bool position = self->session->args->options[OPT_POSITION];
    td_draft *draft =
        checked(td_draft_new(self->session->client, count == 1 ? "append" : "extend", 3));
    td_packer *packer = td_draft_packer(draft);
    td_pack_str(packer, subject(self->session));
    if (count > 1) {
        td_pack_array(packer, count);
    }
    td_pack_raw(packer, self->packed.data + rows[0].start, rows[count - 1].stop - rows[0].start);
    td_pack_map(packer, (size_t)(priority != NULL) + (timeout != NULL) + position);
    if (timeout) {
        pack_json(td_pack_key(packer, "timeout"), timeout);
    }
    if (priority) {
        pack_json(td_pack_key(packer, count == 1 ? "priority" : "priorities"), priority);
    }
    if (position) {
        td_pack_bool(td_pack_key(packer, "position"), true);
    }
    TD_TRY(td_draft_call_int(draft, &self->size, err));
    self->first = self->appended ? self->first : self->size;
    self->appended += (int64_t)count;
    return TD_OK;
}

/* Rows go one at a time until the buffer has one, since the first may create or settle it. Tuples
 * always do, because `extend` would take an array of them for columns. So do rows that may
 * wait, since a batch could need more room than consumers make. */
static td_code learn_buffer(appender *self, td_error *err)
{
    const msgpack_object *info = NULL;
    td_code code = ask(self->session, request_new("info", subject(self->session)), &info, err);
    if (code == TD_OK) {
        const msgpack_object *settings = get(info, "settings");
        bool may_wait = td_str_is(get_text(settings, "on_full"), "wait") ||
                        td_object_get(settings, "samples_per_insert");
        self->in_batches = !may_wait && get_integer(info, "total") > 0 &&
                           !td_object_get(get(info, "spec"), "tuple");
        self->size = get_integer(info, "size");
    }
    return code == TD_ERR_NOT_FOUND ? TD_OK : code;
}

static td_code prepare(appender *self, td_error *err)
{
    const msgpack_object *hello = NULL;
    TD_TRY(ask(self->session, request_new("hello", (td_str){0}), &hello, err));
    self->batch_size = (size_t)get_integer(get(hello, "limits"), "max_message") / 4;
    return learn_buffer(self, err);
}

static td_code send_or_halve(appender *self, const pending_row *rows, size_t count, td_error *err)
{
    size_t size = rows[count - 1].stop - rows[0].start;
    if (count == 1 || (self->in_batches && size <= self->batch_size)) {
        td_code code = send_rows(self, rows, count, err);
        if (code == TD_OK) {
            return self->appended == 1 ? learn_buffer(self, err) : TD_OK;
        }
        if (count == 1 || code >= TD_ERR_CONNECTION) {
            return td_error_prefix(err, "%s %" PRId64, self->unit, rows[0].line);
        }
    }
    TD_TRY(send_or_halve(self, rows, count / 2, err));
    return send_or_halve(self, rows + count / 2, count - count / 2, err);
}

static td_code send_pending(appender *self, td_error *err)
{
    size_t count = TD_ITEM_COUNT(self->rows, pending_row);
    td_code code =
        count ? send_or_halve(self, TD_ITEMS(self->rows, pending_row), count, err) : TD_OK;
    self->rows.size = self->packed.size = 0;
    return code;
}

/* `text` is followed by a NUL. */
static td_code add_row(appender *self, td_str text, td_error *err)
{
    json_object *value = NULL;
    if (parse_json(text, &value, err) != TD_OK) {
        return td_error_prefix(err, "%s %" PRId64, self->unit, self->line);
    }
    pending_row row = {.start = self->packed.size, .line = self->line};
    td_packer packer;
    td_packer_start(&packer, &self->packed, SIZE_MAX / 2);
    pack_json(&packer, value);
    json_object_put(value);
    TD_TRY(td_packer_finish(&packer, err));
    row.stop = self->packed.size;
    return td_bytes_append(&self->rows, &row, sizeof row) ? TD_OK : td_fail_memory(err);
}

static td_code add_line(appender *self, char *start, char *end, td_error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    self->line++;
    *end = '\0';
    if (strncmp(start, byte_order_mark, sizeof byte_order_mark - 1) == 0) {
        start += sizeof byte_order_mark - 1;
    }
    start += strspn(start, " \t\r");
    return start == end ? TD_OK : add_row(self, (td_str){start, (size_t)(end - start)}, err);
}

/* Takes the whole lines from `input`, which has no line end before `fresh`. */
static td_code append_lines(appender *self, td_bytes *input, size_t fresh, td_error *err)
{
    char *line = input->data, *from = line + fresh, *stop = line + input->size;
    td_error bad_line = {0};
    for (char *end = NULL; !bad_line.code && (end = memchr(from, '\n', (size_t)(stop - from)));) {
        add_line(self, line, end, &bad_line);
        from = line = end + 1;
    }
    if (line > input->data) {
        td_bytes_consume(input, (size_t)(line - input->data));
    }
    TD_TRY(send_pending(self, err));
    if (!bad_line.code && input->size > LINE_MAX_SIZE) {
        td_error_set(&bad_line, TD_ERR_LIMIT, "line %" PRId64 " is longer than 1 GiB",
                     self->line + 1);
    }
    *err = bad_line;
    return bad_line.code;
}

static td_code append_input(appender *self, td_error *err)
{
    TD_TRY(prepare(self, err));
    if (isatty(STDIN_FILENO)) {
        complain("type one row of JSON on each line, and Ctrl-D to end");
    }
    td_bytes input = {0};
    td_code code = TD_OK;
    for (bool ended = false; code == TD_OK && !ended;) {
        check_memory(td_bytes_reserve(&input, READ_SIZE));
        size_t fresh = input.size;
        ssize_t size = read(STDIN_FILENO, input.data + fresh, READ_SIZE);
        if (size < 0) {
            code = td_fail(err, TD_ERR_IO, "cannot read standard input: %s", strerror(errno));
            break;
        }
        ended = size == 0;
        if (ended) {
            input.data[input.size++] = '\n';
        }
        input.size += (size_t)size;
        code = append_lines(self, &input, fresh, err);
    }
    td_bytes_free(&input);
    return code;
}

static td_code append_arguments(appender *self, td_error *err)
{
    for (char **word = self->session->args->words + 1; *word; word++) {
        self->line++;
        td_code code = add_row(self, td_str_from(*word), err);
        if (code != TD_OK) {
            return code == TD_ERR_INVALID ? (err->code = TD_ERR_USAGE) : code;
        }
    }
    TD_TRY(prepare(self, err));
    return send_pending(self, err);
}

td_code run_append(session *self, td_error *err)
{
    bool from_input = self->args->count == 1;
    appender state = {.session = self, .unit = from_input ? "line" : "row"};
    td_code code = from_input ? append_input(&state, err) : append_arguments(&state, err);
    td_bytes_free(&state.packed);
    td_bytes_free(&state.rows);
    label appended = format_count(state.appended);
    if (code != TD_OK && state.line > !from_input) {
        td_error_set(err, code, "%.900s (%s row%s went in)", err->message, appended.text,
                     plural(state.appended));
    } else if (code == TD_OK && self->args->options[OPT_POSITION]) {
        printf(state.appended ? "%" PRId64 "\n" : "null\n", state.first);
    } else if (code == TD_OK && self->json) {
        printf("%" PRId64 "\n", state.size);
    } else if (code == TD_OK && on_terminal()) {
        printf("appended %s row%s; ", appended.text, plural(state.appended));
        write_text(stdout, subject(self));
        printf(" has %s\n", format_count(state.size).text);
    }
    return code;
}
