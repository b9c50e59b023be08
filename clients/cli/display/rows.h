/* A buffer's rows on standard output. */
#ifndef TD_CLI_ROWS_H
#define TD_CLI_ROWS_H

#include "tensor/value.h"

/* Rows that are numbered first, first + step, and so on. */
typedef struct numbered_rows {
    td_value value;
    int64_t first, step;
} numbered_rows;

/* One line of JSON for each. */
void print_json_rows(const td_value *rows);

/* Every row, even on a terminal: as one JSON value, or else as print_json_rows does. */
void print_all_rows(const td_value *rows, bool as_one);

/* For people. An ellipsis stands between the parts. A metric's `time` is shown as a date. */
void print_rows(const numbered_rows *parts, size_t count, bool metric);

/* For people, where more will follow: no heading, and each line says what its values are. */
void print_arriving_rows(const numbered_rows *rows, bool metric);

#endif
