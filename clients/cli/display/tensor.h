/* Tensors as text: exact JSON, or shortened and aligned for people. */
#ifndef TD_CLI_TENSOR_H
#define TD_CLI_TENSOR_H

#include <stdio.h>

#include "tensor/value.h"

/* Stands for all of a value, where a row's index is due. */
#define WHOLE_VALUE (-1)

typedef struct tensor_style {
    int width;         /* the columns to aim for; 0 for JSON, with nothing left out */
    int element_width; /* what to pad numbers to */
    bool stacked;      /* a matrix takes a line for each of its rows */
    int indent;        /* of the later lines, if stacked */
} tensor_style;

#define AS_JSON (&(tensor_style){0})

/* A tuple is written as an array, a record as an object, and a complex number as [re, im]. */
void write_tensor(FILE *out, const td_value *value, int64_t row, const tensor_style *style);

/* Raises the style's element_width to that of the widest number that would be written. */
void widen_style(tensor_style *style, const td_value *value, int64_t row);

/* Prints a computed result: for people on a terminal unless `json`. */
void print_tensor(const td_value *value, bool json);

/* An element of a real array, by its index in memory. */
double element_as_double(const td_array *array, int64_t index);

#endif
