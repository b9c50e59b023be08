/* When a buffer's settings hold back its writers or its samplers. */
#ifndef TD_STORE_PACE_H
#define TD_STORE_PACE_H

#include "store/write.h"

/* Whether a write of so many rows is `full` now, for a cause that writers wait out. */
bool td_entry_delays_rows(const td_entry *entry, int64_t count, bool paced);

/* Whether it has `sample_after` or `samples_per_insert`. */
bool td_entry_paces_draws(const td_entry *entry);
bool td_entry_delays_draws(const td_entry *entry, int64_t count);

/* A sampler that is not ahead needs more rows than it has, so the next write need not wait. */
void td_entry_note_starving(td_entry *entry);

/* Counts rows as drawn, or takes them back if `count` is negative. */
td_code td_prepare_draws(td_change *change, td_entry *entry, int64_t count, td_error *err);

#endif
