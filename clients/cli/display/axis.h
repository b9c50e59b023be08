/* The scale of one side of a chart. Any finite values will do, however large or close. */
#ifndef TD_CLI_AXIS_H
#define TD_CLI_AXIS_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#include "cli/display/numbers.h"

#define AXIS_TICKS_MAX 16

typedef struct axis {
    bool logarithmic, whole_numbers;
    double low, high;
    size_t tick_count;
    struct tick {
        double value;
        label text;
    } ticks[AXIS_TICKS_MAX];
} axis;

#define EMPTY_AXIS .low = INFINITY, .high = -INFINITY

bool axis_can_show(const axis *self, double value);

/* Widens the axis to cover the value, if it can show it. */
void axis_include(axis *self, double value);

/* Gives an empty or constant axis some length, and picks at most about `wanted` round ticks. */
void axis_finish(axis *self, int wanted);

/* Where the value falls among `length` places: from 0, at the low end, to length - 1. */
int axis_place(const axis *self, double value, int length);

/* The fewest significant digits, from `least`, at which the two numbers read differently. */
int digits_to_tell_apart(double a, double b, int least);

#endif
