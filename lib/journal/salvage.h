/* Plays effects of which some are missing, and finds a place for those that depended on them. */
#ifndef TD_JOURNAL_SALVAGE_H
#define TD_JOURNAL_SALVAGE_H

#include "journal/player.h"
#include "journal/recover.h"

/* Rows whose definition is lost go to a buffer named this and their key. */
#define TD_LOST_AND_FOUND "lost+found/"

typedef struct td_salvage {
    td_player player;
    td_store *store;
    td_reporter report;
    bool has_gap;              /* set by whoever passes over some of the journal */
    uint64_t refused, dropped; /* effects that did not fit, and the writes of those that are lost */
} td_salvage;

/* It is then used, and ended, through its player. */
td_code td_salvage_begin(td_salvage *salvage, td_store *store, td_reporter report, td_error *err);

#endif
