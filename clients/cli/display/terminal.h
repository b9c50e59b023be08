/* What standard output is, and how text reaches it safely. */
#ifndef TD_CLI_TERMINAL_H
#define TD_CLI_TERMINAL_H

#include <stdio.h>

#include "base/str.h"

typedef enum ink {
    INK_PLAIN = 0,
    INK_BOLD = 1,
    INK_DIM = 2,
    INK_RED = 31,
    INK_GREEN = 32,
    INK_YELLOW = 33,
    INK_BLUE = 34,
    INK_MAGENTA = 35,
    INK_CYAN = 36,
} ink;

typedef struct screen_size {
    int columns, lines;
} screen_size;

bool on_terminal(void);

/* The terminal's size. Without one, COLUMNS and LINES, or else 80 by 24. */
screen_size terminal_size(void);

/* These write no colour unless standard output takes it. */
void set_ink(FILE *out, ink colour);
void print_in(FILE *out, ink colour, const char *format, ...) TD_PRINTF(3);

/* Writes users' text, with what is unprintable or not UTF-8 as backslash escapes. */
void write_text(FILE *out, td_str text);

/* The columns that write_text's output takes. */
int text_width(td_str text);

/* As write_text, but ends in an ellipsis if it would pass `width`. Returns the columns used. */
int write_clipped(FILE *out, td_str text, int width);

void write_repeated(FILE *out, const char *text, int count);

#endif
