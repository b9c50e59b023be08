/* When to spin for a reply. Waking a sleeping thread takes longer than the daemon takes to answer a
 * small request, but spinning is a loss when the answer is slow or others want the CPU. */
#ifndef TD_CLIENT_SPIN_H
#define TD_CLIENT_SPIN_H

#include <stdbool.h>

typedef struct td_reply_spin {
    bool allowed;
    unsigned skips;   /* waits left that will not spin */
    unsigned penalty; /* the skips that the last failure cost */
    double started;
    bool for_batch; /* which takes longer, though not so long that a wake-up would go unnoticed */
} td_reply_spin;

void td_reply_spin_init(td_reply_spin *spin, bool local);

/* If this says to spin: try, and call td_reply_spin_again after each miss, or td_reply_spin_hit. */
bool td_reply_spin_start(td_reply_spin *spin);
bool td_reply_spin_again(td_reply_spin *spin);
void td_reply_spin_hit(td_reply_spin *spin);

#endif
