/* Curves in braille, with axes and a legend. */
#ifndef TD_CLI_CHART_H
#define TD_CLI_CHART_H

#include "cli/display/terminal.h"

/* A group of values at one x. All three are NaN if none of them was finite. */
typedef struct chart_point {
    double x, mean, min, max;
    int64_t count, nonfinite;
} chart_point;

typedef struct curve {
    td_str name;
    td_str key;                /* what it measures: curves that share it belong on one chart */
    const chart_point *points; /* in rising x */
    size_t count;
    double last; /* the newest value; NaN if unknown */
} curve;

/* The lines of a chart that are neither its plot nor its legend. */
#define CHART_AXIS_LINES 2
#define CHART_CURVES_MAX 12

/* Writes exactly size.lines lines, one of them for each curve, unless that leaves no room to plot.
 * On a log scale, values that are not positive are left out. */
void write_chart(FILE *out, const curve *curves, size_t count, screen_size size, bool log_scale);

#endif
