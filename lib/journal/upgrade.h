/* How a start leaves a journal that it must not add to, and which is open and synced. Either way
 * puts the next journal in its place. If the disk refuses, the journal has failed instead: no write
 * is taken, and the compaction that cures any failed journal does the rest. */
#ifndef TD_JOURNAL_UPGRADE_H
#define TD_JOURNAL_UPGRADE_H

#include "journal/recover.h"

/* Links a journal of this format to one of an earlier. It takes next to no room. */
void td_upgrade_by_link(const td_recovery *recovery, td_outfile *journal, uint64_t *earlier_size);

/* Replaces all files with a snapshot, as it must after a replay that spilled rows. */
void td_upgrade_by_snapshot(const td_recovery *recovery, td_outfile *journal,
                            uint64_t *earlier_size);

/* Before a replay: removes the rows that an upgrade had written out when it was cut short, so that
 * each try has the same room. */
td_code td_upgrade_clear_remains(const td_recovery *recovery, const td_file_list *listing,
                                 td_error *err);

#endif
