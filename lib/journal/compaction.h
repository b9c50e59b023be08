/* Replaces all files with a snapshot and a new journal, in steps that are each safe to crash in:
 *
 *   prepare   any thread   publishes the new journal, which counts only once it is linked to
 *   begin     the store's  marks the instant; from here changes go to the new journal
 *   capture   the store's  takes the next part of the store         \ in turn, until
 *   write     any thread   writes it; after the last, publishes     / `finished`
 *   end       the store's  follows a prepare, however it went
 */
#ifndef TD_JOURNAL_COMPACTION_H
#define TD_JOURNAL_COMPACTION_H

#include "journal/outfile.h"
#include "store/snapshot.h"

typedef struct td_compaction {
    const td_directory *directory;
    td_budget *budget;
    uint64_t number;       /* of the two new files */
    uint64_t live_size;    /* td_store_persistent_bytes */
    atomic_bool cancelled; /* makes the write that is running, or the next, fail */

    td_outfile journal; /* the caller moves it out after begin */
    td_outfile snapshot;
    td_snapshot *source;
    td_capture *capture;
    uint64_t writing_back; /* the snapshot's bytes below this are on their way to the disk */
    bool finished;
} td_compaction;

/* The first four members are set, and the rest zeroed. */
td_code td_compaction_prepare(td_compaction *compaction, td_error *err);
td_code td_compaction_begin(td_compaction *compaction, td_store *store, td_error *err);
td_code td_compaction_capture(td_compaction *compaction, td_error *err);
td_code td_compaction_write(td_compaction *compaction, td_error *err);
void td_compaction_end(td_compaction *compaction);

#endif
