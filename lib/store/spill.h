/* Moves rows between memory and files, a batch at a time, and one batch at once:
 *
 *   begin     the store's thread   chooses entries, and holds their rows
 *   write     any thread           writes and syncs the files
 *   prepare   the store's          stages the effects that say where the rows lie
 *   end       the store's          follows a begin, however it went
 */
#ifndef TD_STORE_SPILL_H
#define TD_STORE_SPILL_H

#include "disk/files.h"
#include "store/effect.h"

typedef struct td_spill td_spill;

/* Of the entries that have enough rows in memory to be worth spilling. */
typedef struct td_residence {
    size_t count, bytes, unwritten;
} td_residence;

td_residence td_store_residence(const td_store *store);
td_disk *td_store_disk(td_store *store);

/* One pass over those entries, the longest resident first. */
typedef struct td_spill_pass {
    size_t left;              /* entries that it has yet to look at */
    size_t least;             /* unwritten bytes that an entry needs, to be written out */
    double unused_before;     /* it passes over entries that were written or read since */
    bool unloads;             /* rows at rest leave memory */
    bool writes_all;          /* even rows that will soon give way */
    size_t batch_size;        /* of rows, at which a batch takes no more; 0 for the usual */
    uint64_t room;            /* on the disk, for the next batch; 0 for no limit */
    bool lacked_room;         /* is set when an entry is passed over for that */
    size_t not_worth_writing; /* is raised by the unwritten bytes of the others passed over */
} td_spill_pass;

/* Goes on with the pass for well under a millisecond. `*spill` is NULL if it found nothing to
 * write. */
td_code td_spill_begin(td_store *store, td_spill_pass *pass, td_spill **spill, td_error *err);

/* Marks the packs that are a quarter dead (if `thorough`, a sixteenth), or many and small, as far
 * as their live chunks fit `room`. Returns the size of those chunks. */
uint64_t td_tidy_start(td_store *store, uint64_t room, bool thorough);

/* As td_spill_begin, for moving chunks out of those packs. `*cursor` is 0 at first, and again once
 * it has looked at every entry. */
td_code td_tidy_begin(td_store *store, size_t *cursor, size_t batch_size, td_spill **spill,
                      td_error *err);

/* About the most that it will write. NULL writes nothing. */
size_t td_spill_size(const td_spill *spill);

void td_spill_write(td_spill *spill);

/* Leaves out entries that failed, or that have changed so that their files are of no use. */
td_code td_spill_prepare(td_spill *spill, td_change *change, td_error *err);

/* Fails with the first thing that went wrong in writing. */
td_code td_spill_end(td_spill *spill, td_error *err);

/* Rows in memory whose files are `missing` count as unwritten again, unless their column files also
 * held rows that have left memory. No effect says so: a snapshot must follow, and none is running.
 */
void td_store_rescue(td_store *store);

/* Once `most` bytes are unwritten, large appends are postponed (store/errand.h), and a full capped
 * buffer's sooner, but not before it has `lead`. A `most` of SIZE_MAX turns that off, for when
 * nothing is being written. */
void td_store_limit_unwritten(td_store *store, size_t most, size_t lead);

/* For td_change_admit. */
bool td_writers_may_outrun_disk(const td_store *store);
bool td_append_outruns_disk(const td_store *store, const td_effect *append);

#endif
