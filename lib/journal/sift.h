/* Plays every sound frame, on both sides of any damage, and reports what it passes over. */
#ifndef TD_JOURNAL_SIFT_H
#define TD_JOURNAL_SIFT_H

#include "journal/bounded.h"

typedef struct td_sifted {
    bool damaged;
    uint64_t kept_size, lost_size;
    uint64_t dropped; /* writes that depended on what is lost */
} td_sifted;

/* Its arguments are as those of td_replay_files. */
td_code td_sift(const td_recovery *recovery, const td_file_list *listing, td_bounded *bounded,
                td_sifted *outcome, td_error *err);

#endif
