/* A grid of character cells, each two braille dots wide and four high. */
#ifndef TD_CLI_CANVAS_H
#define TD_CLI_CANVAS_H

#include "cli/display/terminal.h"

#define DOTS_ACROSS 2
#define DOTS_DOWN 4

typedef struct canvas {
    screen_size size;
    struct canvas_cell *cells;
} canvas;

/* Counted from the top left, and always inside the canvas. */
typedef struct dot {
    int x, y;
} dot;

canvas canvas_new(screen_size size);
void canvas_line(canvas *self, dot from, dot to, ink colour);

/* Covers the dot's cell with a letter, or the nearest free cell to its left. */
void canvas_letter(canvas *self, dot at, char letter, ink colour);
void canvas_write_line(const canvas *self, FILE *out, int line);
void canvas_free(canvas *self);

#endif
