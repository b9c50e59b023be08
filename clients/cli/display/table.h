/* Aligned columns, fitted to the terminal if there is one. */
#ifndef TD_CLI_TABLE_H
#define TD_CLI_TABLE_H

#include "base/bytes.h"
#include "cli/display/terminal.h"

/* It must not move once started. */
typedef struct table {
    size_t columns;
    FILE *stream; /* writes `text`: every cell's, end to end */
    char *text;
    size_t text_size;
    td_bytes cells;
} table;

typedef enum alignment {
    LEFT,
    RIGHT,
} alignment;

void table_start(table *self, size_t columns);

/* Begins the next cell, row by row, and returns where to write its text, which may be users'. */
FILE *table_cell(table *self, alignment side, ink colour);
void table_text(table *self, alignment side, ink colour, td_str text);
void table_add(table *self, alignment side, const char *text);
void table_heading(table *self, alignment side, const char *text);

/* Prints the table and frees it. One that is {0} may be freed too. */
void table_print(table *self);
void table_free(table *self);

#endif
