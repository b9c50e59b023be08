#include "daemon/waits/spin.h"

#include <sched.h>

#include "base/clock.h"
#include "base/macros.h"

#define SPIN_SECONDS 40e-6
#define CONTENDED_SECONDS 500e-6 /* a yield this long went to a process with real work */
#define MOST_BACKOFF 4096U
#define LONE_STREAK 8U

void td_spin_on_close(td_spin *spin, const struct td_connection *connection)
{
    spin->latest = spin->latest == connection ? NULL : spin->latest;
}

struct td_connection *td_spin_lone_client(const td_spin *spin)
{
    return spin->until && spin->streak == LONE_STREAK ? spin->latest : NULL;
}

void td_spin_on_reply(td_spin *spin, struct td_connection *connection)
{
    spin->streak = spin->latest == connection ? TD_MIN(spin->streak + 1, LONE_STREAK) : 0;
    spin->latest = connection;
    if (spin->until) {
        spin->backoff -= spin->backoff / 64 + (spin->backoff != 0);
    } else if (spin->skips_left) {
        spin->skips_left--;
        return;
    }
    spin->until = spin->allowed ? td_monotonic_time() + SPIN_SECONDS : 0;
}

bool td_spin_continue(td_spin *spin)
{
    if (!spin->until) {
        return false;
    }
    sched_yield(); /* the client may be waiting for this very CPU */
    double late = td_monotonic_time() - spin->until;
    if (late < 0) {
        return true;
    }
    unsigned growth = late > CONTENDED_SECONDS ? 16 : 2;
    spin->backoff = TD_MIN(growth * (spin->backoff + 1), MOST_BACKOFF);
    spin->skips_left = spin->backoff;
    spin->until = 0;
    return false;
}
