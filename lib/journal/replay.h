/* The part of recovery that changes no journal: it plays the files up to the first frame that is
 * not sound, and tells damage from a torn tail. */
#ifndef TD_JOURNAL_REPLAY_H
#define TD_JOURNAL_REPLAY_H

#include "journal/bounded.h"

/* Where the sound frames end. */
typedef struct td_replay_outcome {
    size_t index; /* in the listing, of a journal */
    uint64_t salt;
    uint32_t format;
    uint64_t offset; /* 0 if not even its header is whole */
    uint64_t earlier_size;
    bool torn;        /* something else was written past that point, there or in later files */
    bool interrupted; /* all that lies past it is a write that the last daemon died in */
    bool vouched_for; /* by a clean stop, or by a machine that has stayed up since the last start */
} td_replay_outcome;

/* The listing is not empty. `bounded` is zeroed, and the caller ends it however this goes. With
 * NULL nothing is spilled. */
td_code td_replay_files(const td_recovery *recovery, const td_file_list *listing,
                        td_bounded *bounded, td_replay_outcome *outcome, td_error *err);

/* The file that must follow a complete one. */
static inline td_file_id td_file_after(td_file_id id)
{
    return (td_file_id){TD_FILE_JOURNAL, id.number + (id.kind == TD_FILE_JOURNAL)};
}

/* The file that a listing must start with. */
static inline td_file_id td_first_file(const td_file_list *listing)
{
    td_file_id first = listing->files[0];
    return (td_file_id){first.number == 1 ? first.kind : TD_FILE_SNAPSHOT, first.number};
}

static inline bool td_listing_has_at(const td_file_list *listing, size_t index, td_file_id id)
{
    return index < listing->count && listing->files[index].kind == id.kind &&
           listing->files[index].number == id.number;
}

#endif
