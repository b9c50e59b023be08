#include "client/lock.h"

#include <sched.h>
#include <time.h>

#define YIELDS_BEFORE_SLEEP 100

void td_lock_contend(td_lock *lock)
{
    for (int tries = 0; atomic_load_explicit(lock, memory_order_relaxed) ||
                        atomic_exchange_explicit(lock, true, memory_order_acquire);) {
        if (tries < YIELDS_BEFORE_SLEEP) {
            tries++;
            sched_yield();
        } else { /* a holder of lower priority runs only if this thread sleeps */
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
        }
    }
}
