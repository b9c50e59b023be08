/* The curves that a pattern names, fetched at the detail that a chart can show. */
#ifndef TD_CLI_CURVES_H
#define TD_CLI_CURVES_H

#include "cli/display/chart.h"
#include "cli/session.h"

typedef struct curve_set {
    curve *curves; /* these last until the session forgets */
    size_t count;
    int64_t left_out; /* matches that could be drawn, past `most` */
    int64_t unfit;    /* matches that are not scalar numbers */
} curve_set;

/* A pattern that matches no buffer is taken for runs, and gives their metrics. */
td_code fetch_curves(session *self, size_t most, int points, curve_set *set, td_error *err);

#endif
