/* A lock for a few instructions' work. Zeroed, it is free. */
#ifndef TD_CLIENT_LOCK_H
#define TD_CLIENT_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/macros.h"

typedef atomic_bool td_lock;

void td_lock_contend(td_lock *lock);

static inline void td_lock_take(td_lock *lock)
{
    if (TD_UNLIKELY(atomic_exchange_explicit(lock, true, memory_order_acquire))) {
        td_lock_contend(lock);
    }
}

static inline void td_lock_give(td_lock *lock)
{
    atomic_store_explicit(lock, false, memory_order_release);
}

#endif
