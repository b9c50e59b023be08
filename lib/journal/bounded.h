/* Plays a directory's files within max_memory, as store/overflow.h describes.
 *
 * An effect that places rows at rest counts on the chunks and streams that its writer had. So an
 * entry is not spilled while one lies ahead, and holds no more until then than that writer did. */
#ifndef TD_JOURNAL_BOUNDED_H
#define TD_JOURNAL_BOUNDED_H

#include "journal/player.h"
#include "journal/recover.h"
#include "store/overflow.h"

typedef struct td_bounded {
    td_overflow overflow;
    const td_player *player;
    const td_directory *directory;
    const td_file_list *listing;
    td_reporter report;
    td_intmap last_placing; /* by key: what the player's `placings` will be after its last one */
    bool has_looked_ahead;
} td_bounded;

/* For a player that has just begun, on a store with a data directory and a budget, and that will be
 * given the listing's files in order. */
void td_bounded_begin(td_bounded *bounded, td_player *player, const td_directory *directory,
                      const td_file_list *listing, td_reporter report);

/* These are td_overflow_finish and td_overflow_end. The first needs the player. */
void td_bounded_finish(td_bounded *bounded);
void td_bounded_end(td_bounded *bounded, bool keep);

#endif
