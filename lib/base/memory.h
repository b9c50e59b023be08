/* Every allocation is charged to a budget, so that max_memory holds. All of this is thread-safe. */
#ifndef TD_BASE_MEMORY_H
#define TD_BASE_MEMORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* A NULL budget has no limit. A share draws on its parent, and leaves `headroom` of it unused:
 * that is how reads still work once stored rows have taken all that they may. */
typedef struct td_budget {
    atomic_size_t used;
    size_t limit;             /* of a root */
    struct td_budget *parent; /* of a share: a root, or a larger share */
    size_t headroom;
} td_budget;

/* Takes NULL. */
td_budget *td_budget_root(const td_budget *budget);

/* For memory that does not come from td_alloc, such as mappings. */
bool td_budget_charge(td_budget *budget, size_t size);
void td_budget_refund(td_budget *budget, size_t size);

/* Whether a charge would succeed now. */
bool td_budget_fits(const td_budget *budget, size_t size);

/* These return NULL, and change nothing, when the budget or the system has too little. The caller
 * remembers the size. A size of 0 is allowed. */
void *td_alloc(td_budget *budget, size_t size);
void *td_alloc_zeroed(td_budget *budget, size_t size);
void *td_realloc(td_budget *budget, void *memory, size_t old_size, size_t size);
void td_free(td_budget *budget, void *memory, size_t size);

/* The figures of a charge that was refused. */
typedef struct td_shortage {
    size_t wanted, used, limit, headroom;
} td_shortage;

/* This thread's latest, which is then forgotten. All zeros if there was none, or if the system has
 * refused memory since. */
td_shortage td_budget_last_shortage(void);

/* For tests: lets `count` charges succeed and fails the next, or none if `count` is negative.
 * Returns whether the failure that was last asked for has happened. */
bool td_budget_fail_after(long count);

/* Gives the budget back a block of this size, which the caller then owes to `free`. */
void td_disown(td_budget *budget, size_t size);

#endif
