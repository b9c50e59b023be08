#include "cli/display/canvas.h"

#include <math.h>
#include <stdlib.h>

#include "cli/status.h"

typedef struct canvas_cell {
    uint8_t dots;
    char letter;
    ink colour;
} canvas_cell;

canvas canvas_new(screen_size size)
{
    return (canvas){size, checked(calloc((size_t)size.columns * size.lines, sizeof(canvas_cell)))};
}

static canvas_cell *cell_at(const canvas *self, dot at)
{
    return &self->cells[at.y / DOTS_DOWN * self->size.columns + at.x / DOTS_ACROSS];
}

void canvas_line(canvas *self, dot from, dot to, ink colour)
{
    static const uint8_t bits[DOTS_DOWN][DOTS_ACROSS] = {{1, 8}, {2, 16}, {4, 32}, {64, 128}};
    int across = to.x - from.x, down = to.y - from.y;
    int steps = TD_MAX(abs(across), abs(down));
    for (int i = 0; i <= steps; i++) {
        double part = steps ? (double)i / steps : 0;
        dot at = {from.x + (int)lround(across * part), from.y + (int)lround(down * part)};
        canvas_cell *cell = cell_at(self, at);
        cell->dots |= bits[at.y % DOTS_DOWN][at.x % DOTS_ACROSS];
        cell->colour = colour;
    }
}

void canvas_letter(canvas *self, dot at, char letter, ink colour)
{
    while (cell_at(self, at)->letter && at.x >= DOTS_ACROSS) {
        at.x -= DOTS_ACROSS;
    }
    *cell_at(self, at) = (canvas_cell){.letter = letter, .colour = colour};
}

void canvas_write_line(const canvas *self, FILE *out, int line)
{
    const canvas_cell *cell = cell_at(self, (dot){0, line * DOTS_DOWN});
    const canvas_cell *end = cell + self->size.columns;
    while (end > cell && !end[-1].dots && !end[-1].letter) {
        end--;
    }
    ink current = INK_PLAIN;
    for (; cell < end; cell++) {
        if (cell->colour != INK_PLAIN && cell->colour != current) {
            current = cell->colour;
            set_ink(out, current);
        }
        if (cell->letter || !cell->dots) {
            putc(cell->letter ? cell->letter : ' ', out);
        } else { /* U+2800 plus the dots */
            fprintf(out, "\xe2%c%c", 0xa0 | cell->dots >> 6, 0x80 | (cell->dots & 0x3f));
        }
    }
    if (current != INK_PLAIN) {
        set_ink(out, INK_PLAIN);
    }
    putc('\n', out);
}

void canvas_free(canvas *self)
{
    free(self->cells);
}
