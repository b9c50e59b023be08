/* Turns entries, runs and writers into the effects that would make them again. */
#ifndef TD_STORE_CAPTURE_H
#define TD_STORE_CAPTURE_H

#include "store/snapshot.h"
#include "store/state.h"

/* NULL when memory has run out. */
td_capture *td_capture_create(td_budget *budget);

/* The memory that it takes, and that with about what its pins keep. NULL has none. */
size_t td_capture_size(const td_capture *capture);
size_t td_capture_kept_size(const td_capture *capture);

/* These add to a capture, which is of no use if they fail for lack of memory. */
bool td_capture_next_key(td_capture *capture, uint64_t key);
bool td_capture_run(td_capture *capture, const td_run *run);
bool td_capture_entry(td_capture *capture, td_entry *entry); /* all but its bulk */
bool td_capture_writer(td_capture *capture, const td_writer *writer);

/* An entry's *bulk* is its accumulator's state or its priorities. These change in place, so they
 * cannot be pinned, and a copy may not fit. They are captured in parts, from the start. */
typedef struct td_bulk {
    td_entry *entry;   /* NULL if it has none */
    int64_t next, end; /* what is left: bytes of the state, or positions */
    int64_t count;     /* this and the rest are as they were when the entry was captured */
    double highest, updated;
} td_bulk;

td_bulk td_bulk_of(td_entry *entry);

/* The bytes that are left before `end`. */
size_t td_bulk_size(const td_bulk *bulk, int64_t end);

/* The bytes that have to be captured before an effect on the entry, or on its run, is applied. */
size_t td_bulk_size_at_risk(const td_bulk *bulk, const td_effect *effect);

/* Adds the next `size` bytes, or all that is left. */
bool td_capture_bulk(td_capture *capture, td_bulk *bulk, size_t size);

#endif
