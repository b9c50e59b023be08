/* How long calls take, from when they are taken up until their answer is ready, and which calls and
 * turns of the loop were slow. A wait for rows or for other parties does not count.
 *
 * Reading the clock twice would add too much to a small write. So while those come thick and fast,
 * one in TD_WRITES_PER_SAMPLE is timed, and stands for the ones after it. */
#ifndef TD_DAEMON_TIMING_H
#define TD_DAEMON_TIMING_H

#include "base/clock.h"
#include "daemon/calls/call.h"

#define TD_WRITES_PER_SAMPLE 64

extern const double td_latency_bounds[TD_LATENCY_BOUNDS];

/* Once its method is known. `call->began` stays 0 if it is not to be timed. */
static inline void td_timing_begin(td_call *call)
{
    const td_server *server = call->server;
    const td_latencies *kept = &server->figures.latencies[call->method->id];
    bool is_covered =
        server->now < kept->sample_holds_until && kept->untimed < TD_WRITES_PER_SAMPLE - 1;
    if (TD_UNLIKELY(!is_covered) && call->began == 0) {
        call->began = td_monotonic_time();
    }
}

void td_timing_record(const td_call *call);

/* Once it has been carried out or refused, or has stepped aside. */
static inline void td_timing_end(const td_call *call)
{
    if (TD_LIKELY(call->began == 0 && call->state != TD_CALL_WAITING)) {
        call->server->figures.latencies[call->method->id].untimed++;
    } else {
        td_timing_record(call);
    }
}

/* For `count` more calls of the same method, which were carried out together since `began`. */
void td_timing_share(const td_call *call, double began, size_t count);

/* For a job that finishes the call, and whose time counts too. The name is in the call's arena. */
typedef struct td_stopwatch {
    const td_method *method;
    td_str name;
    double began;
} td_stopwatch;

td_stopwatch td_stopwatch_take(td_call *call);

/* Returns the seconds. */
double td_stopwatch_stop(const td_stopwatch *stopwatch, const td_connection *connection);

/* Brings `counts` and `seconds` up to date. */
void td_latencies_settle(td_latencies *kept);

/* A turn begins at the earliest time that it is told of, and ends when the loop may sleep. */
static inline void td_timing_begin_turn(td_server *server, double time)
{
    if (server->figures.turn_began == 0 || time < server->figures.turn_began) {
        server->figures.turn_began = time;
    }
}

void td_timing_end_turn(td_server *server);

#endif
