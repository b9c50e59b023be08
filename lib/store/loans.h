/* Which of a buffer's rows are lent to a claim, how often each has been, and which are confirmed.
 * The last two are journalled. Claims are not, so a restart voids them all. */
#ifndef TD_STORE_LOANS_H
#define TD_STORE_LOANS_H

#include "store/write.h"

#define TD_CONFIRMED (-1)
#define TD_MOST_CLAIMS 10000 /* on one buffer, since each call walks them all */

/* Neighbouring rows that have fared alike. */
typedef struct td_loan {
    int64_t start, stop;
    int64_t deliveries; /* or TD_CONFIRMED */
    int64_t claim;      /* that has them now, or 0 */
} td_loan;

/* They rise, and none overlaps another. */
typedef struct td_loans {
    const td_loan *items;
    size_t count;
} td_loans;

/* How many rows are neither lent nor confirmed. */
int64_t td_entry_claimable(const td_entry *entry);

/* How many of those come before any that is. */
int64_t td_entry_drainable(const td_entry *entry);

/* How many confirmed rows lie side by side from this position on. */
int64_t td_entry_confirmed_from(const td_entry *entry, int64_t position);

/* Lends the oldest `count` claimable rows, at least one. `lent` lies in the change's arena. */
td_code td_prepare_claim(td_change *change, td_entry *entry, int64_t claim, int64_t count,
                         td_loans *lent, td_error *err);

/* Confirms those of the claim's rows that are still held, and removes every confirmed row that
 * follows no other kind. The outcome is how many it confirmed. */
td_code td_prepare_confirm(td_change *change, td_entry *entry, int64_t claim, td_error *err);

/* Offers the claim's rows again. Unless they were `delivered`, it is not counted against them. */
void td_entry_void_claim(td_entry *entry, int64_t claim, bool delivered);

#endif
