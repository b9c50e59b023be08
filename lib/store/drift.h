/* After a replay has lost an effect, its positions may not be those that later effects mean. */
#ifndef TD_STORE_DRIFT_H
#define TD_STORE_DRIFT_H

#include "store/effect.h"

/* Whether a metric holds the last row of these chunks at a later position than they do, as it will
 * once it has missed a rewind. Taking them would leave it with some rows twice. */
bool td_entry_is_ahead_of(const td_entry *entry, const td_chunks_effect *chunks);

#endif
