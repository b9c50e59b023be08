#include "cli/display/rows.h"

#include <inttypes.h>

#include "cli/display/numbers.h"
#include "cli/display/table.h"
#include "cli/display/tensor.h"

#define NUMBER_WIDTH 15
#define LEAST_MEMBER_WIDTH 24
#define ARRIVING_INDEX_WIDTH 6

void print_json_rows(const td_value *rows)
{
    int64_t count = td_value_row_count(rows);
    for (int64_t row = 0; row < count && !ferror(stdout); row++) {
        write_tensor(stdout, rows, row, AS_JSON);
        putchar_unlocked('\n');
    }
}

void print_all_rows(const td_value *rows, bool as_one)
{
    if (as_one) {
        print_tensor(rows, true);
    } else {
        print_json_rows(rows);
    }
}

static int64_t row_number(const numbered_rows *rows, int64_t row)
{
    return rows->first + row * rows->step;
}

static void print_index(const numbered_rows *rows, int64_t row, int width)
{
    print_in(stdout, INK_DIM, "%*" PRId64 "  ", width, row_number(rows, row));
}

static void print_array_rows(const numbered_rows *parts, size_t count, int index_width)
{
    for (size_t i = 0; i < count; i++) {
        for (int64_t row = 0; row < td_value_row_count(&parts[i].value); row++) {
            int width = snprintf(NULL, 0, "%" PRId64, row_number(&parts[i], row));
            index_width = TD_MAX(index_width, width);
        }
    }
    tensor_style style = {terminal_size().columns, .stacked = true, .indent = index_width + 2};
    for (size_t i = 0; i < count; i++) {
        for (int64_t row = 0; row < td_value_row_count(&parts[i].value); row++) {
            widen_style(&style, &parts[i].value, row);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (i > 0) {
            print_in(stdout, INK_DIM, "%*s⋮", index_width - 1, "");
            putchar('\n');
        }
        for (int64_t row = 0; row < td_value_row_count(&parts[i].value); row++) {
            print_index(&parts[i], row, index_width);
            write_tensor(stdout, &parts[i].value, row, &style);
            putchar('\n');
        }
    }
}

static bool holds_dates(const td_value *rows, size_t member, bool metric)
{
    return metric && rows->structure == TD_RECORD && td_str_is(rows->names[member], "time");
}

static alignment member_side(const td_value *rows, size_t member, bool metric)
{
    const td_value *column = &rows->members[member];
    bool numbers = column->structure == TD_ARRAY && column->array.rank == 1 &&
                   td_dtype_is_real(column->array.dtype);
    return numbers && !holds_dates(rows, member, metric) ? RIGHT : LEFT;
}

/* Members that are more than a number share what the others leave of the line. */
static tensor_style member_style(const td_value *rows)
{
    int room = terminal_size().columns - NUMBER_WIDTH, sharers = 0;
    for (size_t member = 0; member < rows->count; member++) {
        bool number = member_side(rows, member, false) == RIGHT;
        room -= number ? NUMBER_WIDTH : 0;
        sharers += !number;
    }
    return (tensor_style){.width = TD_MAX(room / TD_MAX(sharers, 1), LEAST_MEMBER_WIDTH)};
}

static void write_member(FILE *out, const td_value *rows, size_t member, int64_t row, bool metric,
                         const tensor_style *style)
{
    if (holds_dates(rows, member, metric)) {
        fputs(format_date(element_as_double(&rows->members[member].array, row)).text, out);
        return;
    }
    write_tensor(out, &rows->members[member], row, style);
}

static void write_member_name(FILE *out, const td_value *rows, size_t member)
{
    if (rows->structure == TD_RECORD) {
        write_text(out, rows->names[member]);
    } else {
        fprintf(out, "%zu", member);
    }
}

static void add_rows(table *grid, const numbered_rows *part, bool metric)
{
    const td_value *rows = &part->value;
    tensor_style style = member_style(rows);
    for (int64_t row = 0; row < td_value_row_count(rows); row++) {
        fprintf(table_cell(grid, RIGHT, INK_DIM), "%" PRId64, row_number(part, row));
        for (size_t member = 0; member < rows->count; member++) {
            FILE *out = table_cell(grid, member_side(rows, member, metric), INK_PLAIN);
            write_member(out, rows, member, row, metric, &style);
        }
    }
}

void print_rows(const numbered_rows *parts, size_t count, bool metric)
{
    const td_value *first = &parts[0].value;
    if (first->structure == TD_ARRAY) {
        print_array_rows(parts, count, 1);
        return;
    }
    table grid;
    table_start(&grid, first->count + 1);
    table_add(&grid, RIGHT, "");
    for (size_t member = 0; member < first->count; member++) {
        write_member_name(table_cell(&grid, member_side(first, member, metric), INK_BOLD), first,
                          member);
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t column = 0; i > 0 && column <= first->count; column++) {
            table_text(&grid, RIGHT, INK_DIM, column ? TD_STR("") : TD_STR("⋮"));
        }
        add_rows(&grid, &parts[i], metric);
    }
    table_print(&grid);
}

void print_arriving_rows(const numbered_rows *part, bool metric)
{
    const td_value *rows = &part->value;
    if (rows->structure == TD_ARRAY) {
        print_array_rows(part, 1, ARRIVING_INDEX_WIDTH);
        return;
    }
    tensor_style style = member_style(rows);
    for (int64_t row = 0; row < td_value_row_count(rows); row++) {
        print_index(part, row, ARRIVING_INDEX_WIDTH);
        for (size_t member = 0; member < rows->count; member++) {
            fputs(member ? "  " : "", stdout);
            set_ink(stdout, INK_DIM);
            write_member_name(stdout, rows, member);
            putchar(' ');
            set_ink(stdout, INK_PLAIN);
            write_member(stdout, rows, member, row, metric, &style);
        }
        putchar('\n');
    }
}
