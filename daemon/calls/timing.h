/* How long calls take, from when they are taken up until their answer is ready, and which calls and
 * turns of the loop were slow. A wait for rows or for other parties does not count.
 *
 * Reading the clock twice would add a sixth to a small write. So while those come thick and fast,
 * one in TD_WRITES_PER_SAMPLE is timed, and stands for the ones after it. */
#ifndef TD_DAEMON_TIMING_H
#define TD_DAEMON_TIMING_H

#include "base/clock.h"
#include "daemon/calls/call.h"

#define TD_WRITES_PER_SAMPLE 64
#define TD_SAMPLE_SECONDS 1e-3

extern const double td_latency_bounds[TD_LATENCY_BOUNDS];

static inline bool td_call_is_small_write(const td_call *call)
{
    return call->method->id <= TD_METHOD_ACCUMULATE && call->bytes.size < TD_QUICK_MESSAGE_SIZE;
}

/* Once its method is known. `call->began` stays 0 if it is not to be timed. */
static inline void td_timing_begin(td_call *call)
{
    const td_server *server = call->server;
    const td_latencies *kept = &server->figures.latencies[call->method->id];
    double since = server->now - kept->sampled_at;
    bool is_covered = td_call_is_small_write(call) && kept->untimed < TD_WRITES_PER_SAMPLE - 1 &&
                      since < TD_SAMPLE_SECONDS && !call->connection->parcel;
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

/* For a job that finishes the call, and whose time counts too. The name is in the call's arena. */
typedef struct td_stopwatch {
    const td_method *method;
    td_str name;
    double began;
} td_stopwatch;

td_stopwatch td_stopwatch_take(td_call *call);
void td_stopwatch_stop(const td_stopwatch *stopwatch, td_connection *connection);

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
