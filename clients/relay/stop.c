#include "relay/stop.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/macros.h"

#define GRACE_SECONDS 3.0
#define SLICE_SECONDS 0.25

static _Atomic double deadline;

static void note_signal(int number)
{
    (void)number;
    deadline = td_monotonic_time() + GRACE_SECONDS;
}

void stop_on_signals(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

bool stop_is_wanted(void)
{
    return deadline > 0;
}

bool stop_is_due(void)
{
    return stop_is_wanted() && td_monotonic_time() > deadline;
}

/* In slices, since the signal may go to a thread of libnats. */
void rest(double seconds)
{
    double end = td_monotonic_time() + seconds;
    for (; seconds > 0 && !stop_is_wanted(); seconds = end - td_monotonic_time()) {
        nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * TD_MIN(seconds, SLICE_SECONDS))},
                  NULL);
    }
}
