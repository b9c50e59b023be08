#include "client/spin.h"

#include <sched.h>

#include "base/clock.h"
#include "base/macros.h"

#define SPIN_SECONDS 50e-6
#define BATCH_SECONDS 300e-6
#define MOST_SKIPS 256U

void td_reply_spin_init(td_reply_spin *spin, bool local)
{
    cpu_set_t cpus;
    bool alone = sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1;
    *spin = (td_reply_spin){.allowed = local && !alone};
}

bool td_reply_spin_start(td_reply_spin *spin)
{
    if (spin->skips > 0) {
        spin->skips--;
        return false;
    }
    spin->started = spin->allowed ? td_monotonic_time() : 0;
    return spin->allowed;
}

/* A yield that gave the CPU away for long runs out the time too, so contention backs off. */
bool td_reply_spin_again(td_reply_spin *spin)
{
    sched_yield();
    if (td_monotonic_time() - spin->started < (spin->for_batch ? BATCH_SECONDS : SPIN_SECONDS)) {
        return true;
    }
    spin->penalty = TD_MIN(2 * spin->penalty + 1, MOST_SKIPS);
    spin->skips = spin->penalty;
    return false;
}

void td_reply_spin_hit(td_reply_spin *spin)
{
    spin->penalty /= 2;
}
