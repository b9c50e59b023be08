/* Turns entries, runs and writers into the effects that would make them again. */
#ifndef TD_STORE_CAPTURE_H
#define TD_STORE_CAPTURE_H

#include "store/snapshot.h"
#include "store/state.h"

/* NULL when memory has run out. */
td_capture *td_capture_create(td_budget *budget);

/* These add to a capture, which is of no use if they fail for lack of memory. */
bool td_capture_next_key(td_capture *capture, uint64_t key);
bool td_capture_run(td_capture *capture, const td_run *run);
bool td_capture_entry(td_capture *capture, td_entry *entry);
bool td_capture_writer(td_capture *capture, const td_writer *writer);

#endif
