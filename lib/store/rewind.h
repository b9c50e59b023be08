#ifndef TD_STORE_REWIND_H
#define TD_STORE_REWIND_H

#include "store/state.h"

/* How many of the rows before this position stay, which is where the next that stays will be. */
int64_t td_position_after(const td_entry *entry, const td_remove_effect *remove, int64_t position);

/* Adds the removal to the metric's record (rewound.h). It goes before the removal itself, which
 * renumbers the bookmarks among the same attrs. */
td_code td_stage_rewound(td_change *change, td_entry *entry, const td_remove_effect *remove,
                         int64_t step, td_error *err);

/* Whether its errand is writing its chunks anew, so that they must stay as they are. */
bool td_entry_is_being_rewound(const td_entry *entry);

#endif
