#include "cli/display/table.h"

#include <stdlib.h>

#include "cli/display/numbers.h"
#include "cli/status.h"

#define GAP 2
#define NARROWEST_CLIP 24

typedef struct cell {
    size_t start;
    alignment side;
    ink colour;
} cell;

void table_start(table *self, size_t columns)
{
    *self = (table){.columns = columns};
    self->stream = checked(open_memstream(&self->text, &self->text_size));
}

FILE *table_cell(table *self, alignment side, ink colour)
{
    cell next = {(size_t)ftell(self->stream), side, colour};
    check_memory(td_bytes_append(&self->cells, &next, sizeof next));
    return self->stream;
}

void table_text(table *self, alignment side, ink colour, td_str text)
{
    write_text(table_cell(self, side, colour), text);
}

void table_add(table *self, alignment side, const char *text)
{
    table_text(self, side, INK_PLAIN, td_str_from(text));
}

void table_heading(table *self, alignment side, const char *text)
{
    table_text(self, side, INK_BOLD, td_str_from(text));
}

static td_str cell_text(const table *self, const cell *at)
{
    return (td_str){self->text + at[0].start, at[1].start - at[0].start};
}

static size_t columns_that_fit(const int *widths, size_t count, int clip, int room)
{
    size_t fitting = 0;
    for (room += GAP; fitting < count; fitting++) {
        room -= TD_MIN(widths[fitting], clip) + GAP;
        if (room < 0) {
            break;
        }
    }
    return fitting;
}

/* Narrows the widest columns, then drops the last ones. Returns how many stay. */
static size_t fit(int *widths, size_t count, int room)
{
    int clip = room;
    while (clip > NARROWEST_CLIP && columns_that_fit(widths, count, clip, room) < count) {
        clip--;
    }
    for (size_t i = 0; i < count; i++) {
        widths[i] = TD_MIN(widths[i], clip);
    }
    return columns_that_fit(widths, count, clip, room);
}

static void print_row(const table *self, const cell *row, const int *widths, size_t count)
{
    int owed = 0; /* spaces wait for text to follow them, so that no line ends in any */
    for (size_t i = 0; i < count; i++) {
        td_str text = cell_text(self, row + i);
        int left = widths[i] + GAP;
        if (text.size > 0) {
            int indent = row[i].side == RIGHT ? TD_MAX(widths[i] - text_width(text), 0) : 0;
            write_repeated(stdout, " ", owed + indent);
            owed = 0;
            if (row[i].colour != INK_PLAIN) {
                set_ink(stdout, row[i].colour);
            }
            left -= indent + write_clipped(stdout, text, widths[i]);
            if (row[i].colour != INK_PLAIN) {
                set_ink(stdout, INK_PLAIN);
            }
        }
        owed += left;
    }
    putchar('\n');
}

void table_print(table *self)
{
    size_t count = TD_ITEM_COUNT(self->cells, cell);
    table_cell(self, LEFT, INK_PLAIN); /* marks the end of the last */
    check_memory(fflush(self->stream) == 0);
    const cell *cells = TD_ITEMS(self->cells, cell);

    int *widths = checked(calloc(self->columns, sizeof *widths));
    for (size_t i = 0; i < count; i++) {
        int width = text_width(cell_text(self, cells + i));
        widths[i % self->columns] = TD_MAX(widths[i % self->columns], width);
    }
    size_t shown =
        on_terminal() ? fit(widths, self->columns, terminal_size().columns) : self->columns;
    for (size_t i = 0; i + self->columns <= count; i += self->columns) {
        print_row(self, cells + i, widths, shown);
    }
    if (shown < self->columns) {
        int64_t hidden = (int64_t)(self->columns - shown);
        print_in(stdout, INK_DIM, "(%s more column%s in a wider window)\n",
                 format_count(hidden).text, plural(hidden));
    }
    free(widths);
    table_free(self);
}

void table_free(table *self)
{
    if (self->stream) {
        fclose(self->stream);
    }
    free(self->text);
    td_bytes_free(&self->cells);
}
