/* reduce, hist and take. */
#include <inttypes.h>
#include <math.h>

#include "cli/commands.h"
#include "cli/display/axis.h"
#include "cli/display/tensor.h"
#include "cli/display/terminal.h"
#include "cli/field.h"

#define EDGE_DIGITS 4
#define LONGEST_BAR 100

td_code run_reduce(session *self, td_error *err)
{
    request question = request_new("reduce", subject(self));
    request_add(&question, json_text(td_str_from(self->args->words[1])));
    request_forward(&question, self->args, OPT(AXIS) | OPT(Q) | OPT(SKIP_NAN));
    const msgpack_object *result = NULL;
    td_value value;
    TD_TRY(ask_about_field(self, question, &result, err));
    TD_TRY(read_value(self, result, &value, err));
    print_tensor(&value, self->json);
    return TD_OK;
}

td_code run_take(session *self, td_error *err)
{
    request question = request_new("take", subject(self));
    request_forward(&question, self->args, OPT(COUNT) | OPT(TIMEOUT));
    const msgpack_object *result = NULL;
    td_value value;
    TD_TRY(ask(self, question, &result, err));
    TD_TRY(read_value(self, get(result, "value"), &value, err));
    int64_t count = get_integer(result, "count");
    if (self->json) {
        printf("{\"count\": %" PRId64 ", \"value\": ", count);
    }
    write_tensor(stdout, &value, WHOLE_VALUE,
                 AS_JSON); /* never shortened: the daemon has no copy */
    puts(self->json ? "}" : "");
    if (!self->json && on_terminal()) {
        print_in(stdout, INK_DIM, "(from %s contribution%s)\n", format_count(count).text,
                 plural(count));
    }
    return TD_OK;
}

static void write_bar(FILE *out, double columns)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    int length = (int)ceil(columns * 8); /* so that a count of 1 still shows */
    write_repeated(out, "█", length / 8);
    fputs(eighths[length % 8], out);
}

static void print_bars(const td_array *counts, const td_array *edges)
{
    int digits = EDGE_DIGITS, edge_width = 0;
    double most = 1;
    for (int64_t i = 0; i < counts->count; i++) {
        digits = digits_to_tell_apart(element_as_double(edges, i), element_as_double(edges, i + 1),
                                      digits);
        most = fmax(most, element_as_double(counts, i));
    }
    for (int64_t i = 0; i < edges->count; i++) {
        int width = (int)strlen(format_rounded(element_as_double(edges, i), digits).text);
        edge_width = TD_MAX(edge_width, width);
    }
    int count_width = (int)strlen(format_count((int64_t)most).text);
    int room = terminal_size().columns - 2 * edge_width - count_width - (int)strlen(" to     ");
    room = TD_MIN(TD_MAX(room, 1), LONGEST_BAR);

    for (int64_t i = 0; i < counts->count && !ferror(stdout); i++) {
        double count = element_as_double(counts, i);
        printf("%*s", edge_width, format_rounded(element_as_double(edges, i), digits).text);
        print_in(stdout, INK_DIM, " to ");
        printf("%*s  %*s", edge_width, format_rounded(element_as_double(edges, i + 1), digits).text,
               count_width, format_count((int64_t)count).text);
        if (count > 0) {
            fputs("  ", stdout);
            set_ink(stdout, INK_CYAN);
            write_bar(stdout, count / most * room);
            set_ink(stdout, INK_PLAIN);
        }
        putchar('\n');
    }
}

td_code run_hist(session *self, td_error *err)
{
    request question = request_new("histogram", subject(self));
    request_forward(&question, self->args, OPT(BINS) | OPT(RANGE));
    const msgpack_object *result = NULL;
    td_value parts[2];
    TD_TRY(ask_about_field(self, question, &result, err));
    TD_TRY(read_value(self, get(result, "counts"), &parts[0], err));
    TD_TRY(read_value(self, get(result, "edges"), &parts[1], err));
    if (self->json) {
        static const td_str names[] = {TD_STR_INIT("counts"), TD_STR_INIT("edges")};
        print_tensor(&(td_value){TD_RECORD, .count = 2, .members = parts, .names = names}, true);
    } else {
        print_bars(&parts[0].array, &parts[1].array);
    }
    return TD_OK;
}
