/* What a bridge says of itself: lines on standard error, and metrics in its daemon. */
#ifndef TD_RELAY_REPORT_H
#define TD_RELAY_REPORT_H

#include <tensord.h>

#include "base/str.h"

/* The lags are the latest, and the rest are counted since the start. */
typedef enum figure {
    ROWS,
    LAG_SECONDS,
    ERRORS,
    MISSED_ROWS,
    FORWARD_FIGURE_COUNT,
    LAG_MESSAGES = FORWARD_FIGURE_COUNT,
    MISSED_MESSAGES,
    REFUSED_ROWS,
    REPEATED_ROWS,
    FIGURE_COUNT,
} figure;

#define TOPIC_SLOTS 1024

typedef struct report {
    td_client *client; /* NULL while there is none */
    const char *run;
    size_t figure_count;
    double figures[FIGURE_COUNT], logged[FIGURE_COUNT];
    double logged_at;
    struct {
        uint64_t hash;
        double told_at;
    } topics[TOPIC_SLOTS];
} report;

void say(const char *format, ...) TD_PRINTF(1);

/* Counts an error. It also says and logs it, unless that was done lately for the same format and
 * `topic`, or for the same text if `topic` is absent. */
void report_problem(report *self, td_str topic, const char *format, ...) TD_PRINTF(3);

/* Logs the figures if they have changed: at most once a second, unless `now`. */
void report_figures(report *self, bool now);

#endif
