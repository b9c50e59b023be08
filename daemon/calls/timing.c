#include "daemon/calls/timing.h"

#include "base/name.h"

#define TIMED_ELSEWHERE (-1)
#define SAMPLE_SECONDS 1e-3

const double td_latency_bounds[TD_LATENCY_BOUNDS] = {1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2,
                                                     3e-2, 0.1,  0.3,  1,    3,    10};

static void add(td_latencies *kept, double seconds, uint64_t count)
{
    size_t i = 0;
    while (i < TD_LATENCY_BOUNDS && seconds > td_latency_bounds[i]) {
        i++;
    }
    kept->counts[i] += count;
    kept->seconds += seconds * (double)count;
}

void td_latencies_settle(td_latencies *kept)
{
    add(kept, kept->sample, kept->untimed);
    kept->untimed = 0;
}

static bool is_slow(const td_server *server, double seconds)
{
    return seconds * 1e3 >= (double)server->config->slow_ms;
}

/* A refused call's name may be anything. */
static void keep_slow(const td_stopwatch *stopwatch, const td_connection *connection,
                      double seconds)
{
    td_figures *figures = &connection->server->figures;
    td_slow_call *slow = &figures->slow_calls[figures->slow_call_count++ % TD_SLOW_KEPT];
    *slow = (td_slow_call){.time = td_unix_time() - seconds,
                           .seconds = seconds,
                           .method = stopwatch->method,
                           .connection = connection->id};
    td_connection_who(connection, slow->who);
    td_str name = stopwatch->name;
    td_error ignored;
    if (name.data && name.size < sizeof slow->name && td_name_check(name, &ignored) == TD_OK) {
        memcpy(slow->name, name.data, name.size);
    }
}

double td_stopwatch_stop(const td_stopwatch *stopwatch, const td_connection *connection)
{
    td_server *server = connection->server;
    double seconds = td_monotonic_time() - stopwatch->began;
    add(&server->figures.latencies[stopwatch->method->id], seconds, 1);
    if (TD_UNLIKELY(is_slow(server, seconds))) {
        keep_slow(stopwatch, connection, seconds);
    }
    return seconds;
}

static td_stopwatch stopwatch_of(const td_call *call)
{
    bool has_name = call->method->arguments[0].type == TD_AS_NAME;
    return (td_stopwatch){call->method, has_name ? call->arguments[0].text : (td_str){0},
                          call->began};
}

void td_timing_record(const td_call *call)
{
    if (call->began == TIMED_ELSEWHERE || call->state == TD_CALL_WAITING) {
        return;
    }
    td_stopwatch stopwatch = stopwatch_of(call);
    double seconds = td_stopwatch_stop(&stopwatch, call->connection);
    td_latencies *kept = &call->server->figures.latencies[call->method->id];
    if (td_call_is_small_write(call)) {
        td_latencies_settle(kept);
        kept->sample = seconds;
        kept->sample_holds_until =
            seconds < SAMPLE_SECONDS ? call->server->now + SAMPLE_SECONDS : 0;
    }
}

void td_timing_share(const td_call *call, double began, size_t count)
{
    add(&call->server->figures.latencies[call->method->id],
        (td_monotonic_time() - began) / (double)count, count);
}

td_stopwatch td_stopwatch_take(td_call *call)
{
    call->began = call->began > 0 ? call->began : td_monotonic_time(); /* it only looked small */
    td_stopwatch stopwatch = stopwatch_of(call);
    td_str *name = &stopwatch.name;
    name->data = name->data ? td_arena_copy(call->arena, name->data, name->size) : NULL;
    call->began = TIMED_ELSEWHERE;
    return stopwatch;
}

void td_timing_end_turn(td_server *server)
{
    td_figures *figures = &server->figures;
    double seconds = figures->turn_began > 0 ? td_monotonic_time() - figures->turn_began : -1;
    if (TD_UNLIKELY(is_slow(server, seconds))) {
        figures->long_turns[figures->long_turn_count++ % TD_SLOW_KEPT] =
            (td_long_turn){td_unix_time() - seconds, seconds,
                           server->request_count - figures->requests_before_turn};
    }
    figures->turn_began = 0;
    figures->requests_before_turn = server->request_count;
}
