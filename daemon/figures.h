/* What the daemon remembers of its own work, in a fixed amount of memory. */
#ifndef TD_DAEMON_FIGURES_H
#define TD_DAEMON_FIGURES_H

#include <uv.h>

#include "protocol/methods.h"

#define TD_LATENCY_BOUNDS 13
#define TD_SLOW_KEPT 128
#define TD_CAUSES_MAX 48
#define TD_WHO_MAX 160
#define TD_UNLOGGED_MAX 8

/* See calls/timing.h. */
typedef struct td_latencies {
    uint64_t untimed; /* the small writes that `sample` has yet to stand for */
    double sample, sample_holds_until;
    uint64_t counts[TD_LATENCY_BOUNDS + 1];
    double seconds;
} td_latencies;

typedef struct td_slow_call {
    double time, seconds;
    const td_method *method;
    uint64_t connection;
    char who[TD_WHO_MAX];
    char name[200]; /* empty if it has none, or a longer one */
} td_slow_call;

typedef struct td_long_turn {
    double time, seconds;
    uint64_t requests;
} td_long_turn;

/* See net/refusals.h. */
typedef struct td_cause {
    char name[24];
    uint64_t count;
} td_cause;

/* See calls/audit.h. */
typedef struct td_unlogged {
    char who[TD_WHO_MAX];
    uint64_t count;
} td_unlogged;

typedef struct td_figures {
    td_latencies latencies[TD_METHOD_COUNT];

    /* Each list is a ring, whose count is of all that it has ever had. */
    td_slow_call slow_calls[TD_SLOW_KEPT];
    td_long_turn long_turns[TD_SLOW_KEPT];
    uint64_t slow_call_count, long_turn_count;
    double turn_began; /* monotonic; 0 while the loop may sleep */
    uint64_t requests_before_turn;

    td_cause causes[TD_CAUSES_MAX];
    size_t cause_count;

    double audit_paid_until;                   /* monotonic */
    td_unlogged unlogged[TD_UNLOGGED_MAX + 1]; /* the last is for all others */
    uv_timer_t unlogged_timer;
} td_figures;

#endif
