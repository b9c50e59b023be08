/* Plays effects of which some are missing, and finds a place for those that depended on them. */
#ifndef TD_JOURNAL_SALVAGE_H
#define TD_JOURNAL_SALVAGE_H

#include "journal/player.h"
#include "journal/recover.h"
#include "store/intmap.h"

/* Rows whose definition is lost go to a buffer named this and their key. */
#define TD_LOST_AND_FOUND "lost+found/"

typedef struct td_salvage {
    td_player player;
    td_store *store;
    td_reporter report;
    td_intmap folded;          /* by key: the bytes of an accumulator's state that have come */
    bool has_gap;              /* set by whoever passes over some of the journal */
    uint64_t refused, dropped; /* effects that did not fit, and the writes of those that are lost */
} td_salvage;

/* It is then used through its player. */
td_code td_salvage_begin(td_salvage *salvage, td_store *store, td_reporter report, td_error *err);

/* After each file. Empties the accumulators that a snapshot gave only a part of. */
td_code td_salvage_settle_folds(td_salvage *salvage, td_error *err);

void td_salvage_end(td_salvage *salvage);

#endif
