#include "relay/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/error.h"

#define FIGURE_SECONDS 1.0
#define REPEAT_SECONDS 30.0
#define KEPT_ROWS 100000

static const char *const figure_names[FIGURE_COUNT] = {
    [ROWS] = "rows",
    [LAG_SECONDS] = "lag_seconds",
    [ERRORS] = "errors",
    [MISSED_ROWS] = "missed_rows",
    [LAG_MESSAGES] = "lag_messages",
    [MISSED_MESSAGES] = "missed_messages",
    [REFUSED_ROWS] = "refused_rows",
    [REPEATED_ROWS] = "repeated_rows",
};

/* As an error's message, text from other hosts has no control characters. */
static __attribute__((format(printf, 2, 0))) void compose_list(td_error *line, const char *format,
                                                               va_list arguments)
{
    char text[TD_MESSAGE_MAX];
    vsnprintf(text, sizeof text, format, arguments);
    td_error_set(line, TD_OK, "%s", text);
}

void say(const char *format, ...)
{
    td_error line;
    va_list arguments;
    va_start(arguments, format);
    compose_list(&line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, line.message);
}

/* A daemon that is away or full must not stop the bridge, which meets that in its own work. */
static void log_values(const report *self, const td_arg *values)
{
    td_error ignored;
    if (self->client) {
        td_client_log(self->client, self->run, values,
                      TD_ARGS(td_int("worker", getpid()), td_int("max_rows", KEPT_ROWS)), &ignored);
    }
}

void report_problem(report *self, td_str topic, const char *format, ...)
{
    td_error line;
    va_list arguments;
    va_start(arguments, format);
    compose_list(&line, format, arguments);
    va_end(arguments);
    self->figures[ERRORS]++;

    topic = topic.data ? topic : td_str_from(line.message);
    uint64_t hash = XXH3_64bits_withSeed(topic.data, topic.size, (uintptr_t)format);
    size_t slot = hash % TOPIC_SLOTS;
    double now = td_monotonic_time();
    if (self->topics[slot].hash != hash || now - self->topics[slot].told_at > REPEAT_SECONDS) {
        self->topics[slot].hash = hash;
        self->topics[slot].told_at = now;
        say("%s", line.message);
        log_values(self, TD_ARGS(td_text("problem", line.message)));
    }
}

void report_figures(report *self, bool now)
{
    td_arg values[FIGURE_COUNT + 1];
    bool changed = self->logged_at == 0;
    for (size_t i = 0; i < self->figure_count; i++) {
        values[i] = td_float(figure_names[i], self->figures[i]);
        changed |= self->figures[i] != self->logged[i];
    }
    values[self->figure_count] = td_end();
    double time = td_monotonic_time();
    if (changed && (now || time - self->logged_at >= FIGURE_SECONDS)) {
        log_values(self, values);
        memcpy(self->logged, self->figures, sizeof self->logged);
        self->logged_at = time;
    }
}
