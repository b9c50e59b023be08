/* Two ways for a start to leave the journal that it has replayed, which is open and synced. Either
 * puts the next journal in its place. If the disk refuses, the journal has failed instead: no write
 * is taken, and the compaction that cures any failed journal does the rest. */
#ifndef TD_JOURNAL_UPGRADE_H
#define TD_JOURNAL_UPGRADE_H

#include "journal/recover.h"

/* Links a journal of this format to one of an earlier. It takes next to no room. */
void td_upgrade_by_link(const td_recovery *recovery, td_outfile *journal, uint64_t *earlier_size);

#endif
