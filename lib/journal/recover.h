/* From a data directory to a store. */
#ifndef TD_JOURNAL_RECOVER_H
#define TD_JOURNAL_RECOVER_H

#include "journal/outfile.h"

/* Takes one line for the user. */
typedef void (*td_reporter)(const char *format, ...) TD_PRINTF(1);

typedef struct td_recovery {
    const td_directory *directory;
    td_store *store;   /* empty */
    td_budget *budget; /* for the journal */
    td_reporter report;
    void *context;
    void (*on_replay)(void *context); /* optional; called now and then */
} td_recovery;

/* Replays the directory, cuts off a torn tail, renews ids if rows may have been lost, and opens
 * the last journal, which is of this format, synced. That journal has failed if the disk takes no
 * writes. `earlier_size` is that of the files before it. Damage fails with `io`, and changes no
 * file. */
td_code td_recover(const td_recovery *recovery, td_outfile *journal, uint64_t *earlier_size,
                   td_error *err);

/* Rewrites a damaged directory with all that can be read, and keeps its files in a folder. */
td_code td_repair(const td_directory *directory, const td_limits *limits, td_reporter report,
                  td_error *err);

#endif
