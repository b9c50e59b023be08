/* What the files of this directory share.
 *
 * A disk goes wrong in two ways. When it is *full*, a reservation fails before anything is written,
 * the change is refused, and a timer tries again. When a write or sync fails the journal is
 * *broken*: what its file holds is unknown, and a second fsync would lie. Memory is then the only
 * whole copy, so the cure is a compaction, and until one finishes no ticket becomes safe. Files
 * that are removed from under the daemon break the journal too.
 *
 * Removals are the exception. If the cure lacks room, only they can make it, and whoever deletes
 * waits for one answer before the next call. So they are answered *unsaved*, from memory alone. */
#ifndef TD_DAEMON_DURABILITY_STATE_H
#define TD_DAEMON_DURABILITY_STATE_H

#include "base/backup_dir.h"
#include "daemon/durability/durability.h"
#include "daemon/waits/worker.h"
#include "journal/compaction.h"
#include "journal/inventory.h"
#include "store/reload.h"
#include "store/spill.h"

#define TD_FIRST_RETRY_MS 10

typedef struct td_sync_job {
    int retired_fd; /* or -1: synced first, and closed */
    uint64_t retired_size;
    int fd; /* or -1 only to close the other */
    td_file_id id;
    uint64_t size, ticket; /* that had been written when it began */
    int error;
    bool misplaced; /* the journal's path did not lead to it afterwards */
} td_sync_job;

typedef struct td_syncing {
    td_worker worker;
    td_sync_job job;
    uv_timer_t timer;
    int retired_fd;        /* or -1: the journal before this one, until a job takes it */
    uint64_t retired_size; /* to cut it to, which frees its reserve; 0 to leave it as it is */
    uint64_t wanted;       /* the ticket to sync as soon as the worker is free */
} td_syncing;

typedef struct td_compacting {
    td_worker worker;
    td_compaction job;
    td_error error; /* of the job */
    bool running;
    bool urgent;     /* it is to make room on a disk that is nearly full, which has yet to show */
    bool unlinked;   /* the journal before the job's had failed, and does not lead to it */
    uint64_t ticket; /* the last that the snapshot holds */
    uint64_t behind_at; /* the size on disk from which writers wait for it */
    uint64_t passed;    /* bytes of small writes that did not wait all the same */
    uint64_t excess;    /* by how much the last snapshot was larger than the store's estimate */
    unsigned failures;  /* in a row */
} td_compacting;

typedef enum td_spill_goal {
    TD_NO_GOAL,
    TD_FREE_MEMORY,
    TD_SHORTEN_JOURNAL,
    TD_UNLOAD_IDLE,
    TD_TIDY_PACKS,
} td_spill_goal;

typedef struct td_spilling {
    td_worker worker;
    uv_timer_t step, tick;
    td_spill_goal goal;
    td_spill_pass pass;
    size_t tidy_cursor;
    td_spill *batch;
    td_reload *reload;
    size_t left_unwritten;         /* by the last pass that shortened the journal */
    uint64_t lent;                 /* room that tidying may take, until its old packs have gone */
    bool batch_is_void;            /* its files may not be where the journal now is */
    bool room_wanted, writes_wait; /* since the last step */
    bool quiet, idle_due, tidy_due;
    uint64_t staged_at_tick;
    double next_idle_pass;
    unsigned failures; /* in a row */
    td_error failure;
} td_spilling;

#define TD_REMOVED_AT_ONCE 256

typedef struct td_removing {
    td_worker worker;
    td_disk_file *files[TD_REMOVED_AT_ONCE];
    size_t count;
} td_removing;

typedef struct td_watching {
    uv_timer_t timer;
    uv_poll_t poll;
    int fd, watch; /* of inotify; the first is -1 if the system has none to spare */
    int rows_watch;
    char gone[sizeof "rows/" + sizeof(td_disk_name)]; /* a file in use that an event named, or "" */
} td_watching;

typedef struct td_limit {
    uint64_t reach;  /* what the directory took and its disk had free, at the last look */
    uint64_t margin; /* of that, what is left to others */
    uint64_t slack;  /* compact_slack, or less if the limit is near */
    bool warned;
} td_limit;

typedef struct td_backups {
    td_list open;
    uv_timer_t timer; /* looks at their leases */
    td_lineage lineage;
} td_backups;

typedef enum td_place {
    TD_PLACE_KEPT,
    TD_PLACE_LOST,      /* the data directory's path does not lead to the data */
    TD_PLACE_RECLAIMED, /* it is locked again, and awaits a snapshot */
} td_place;

struct td_durability {
    uint64_t staged, written, synced; /* tickets */
    uint64_t last_addition;           /* the ticket of the last change that was no removal */
    uint64_t last_move;               /* and of the last that took rows from one file to another */
    uint64_t excused;                 /* up to this ticket, what is not safe is unsaved */
    bool full, broken, closing;
    bool lacks_room;  /* it is broken, and that or a failed cure is for want of room */
    bool unsaved;     /* some removal is */
    bool making_room; /* writers wait until nothing more can be cleared away */
    bool made_room;   /* that has ended, and nothing has been written since */
    td_place place;
    td_limit limit;
    td_durability_config config;
    td_store *store;
    td_outfile journal;
    uint64_t earlier_size;   /* of the files before the journal */
    uint64_t weighed_at;     /* the journal's size when its reserve was last worked out */
    uint64_t room_when_full; /* what the journal had when the disk was last found full */
    td_inventory inventory;
    td_watching watching;
    td_syncing syncing;
    td_compacting compacting;
    td_spilling spilling;
    td_removing removing;
    td_backups backups;
    uv_timer_t retry; /* while it runs, no compaction starts */
    td_error cause;   /* of being broken */
    int open_handles;
    td_directory directory;
};

static inline uint64_t td_durability_disk_size(const td_durability *self)
{
    return self->earlier_size + self->journal.size;
}

/* About what a snapshot would take. */
static inline uint64_t td_durability_live_size(const td_durability *self)
{
    return td_store_persistent_bytes(self->store) + self->compacting.excess;
}

static inline bool td_durability_is_short_of_room(const td_durability *self)
{
    return self->full || self->journal.cramped || self->making_room;
}

/* As td_durability_stage, for where rows lie at rest. That is never taken without a record. */
td_code td_durability_stage_move(td_durability *self, const td_change *change, td_error *err);

/* Writes what is staged, and breaks the journal if that fails. */
void td_durability_write(td_durability *self);
void td_durability_break(td_durability *self, const td_error *cause);
void td_durability_note_no_room(td_durability *self);
void td_durability_retry_in(td_durability *self, uint64_t milliseconds);
void td_durability_announce(td_durability *self);

/* Starts what the policy asks for, now that more has been written. */
void td_syncing_schedule(td_durability *self);
void td_syncing_start_if_wanted(td_durability *self);

/* After a compaction or a sync has ended. */
void td_compacting_settle(td_durability *self);
bool td_compacting_is_due(const td_durability *self);
bool td_compacting_is_behind(const td_durability *self);
void td_compacting_start_if_due(td_durability *self);
void td_compacting_start(td_durability *self);

/* How far the files may outgrow twice the live data before a compaction starts. The rest of the
 * slack is for what is written during it. While nothing is being written it is less, so that a
 * start after a kill has little to replay. */
static inline uint64_t td_durability_slack(const td_durability *self)
{
    return self->limit.slack / (self->spilling.quiet ? 16 : 2);
}

void td_spilling_start(td_durability *self, uv_loop_t *loop);

/* Starts or goes on with whatever is most pressing. */
void td_spilling_drive(td_durability *self);

/* Whether it has work that will leave more room on the disk. */
bool td_spilling_may_free_disk(td_durability *self);

/* After room has come back. */
void td_spilling_retry_now(td_durability *self);

/* At a stop: blocks until all rows but the newest few are at rest, or that fails. */
void td_spilling_finish(td_durability *self);

/* Removes files that nothing refers to, once the journal says so for good. */
void td_removing_drive(td_durability *self);
bool td_removing_is_behind(const td_durability *self);

void td_backups_start(td_durability *self, uv_loop_t *loop);
void td_backups_stop(td_durability *self);

/* For a disk that lacks room: ends each backup that keeps files which nothing else needs. */
void td_backups_give_way(td_durability *self);

void td_limit_start(td_durability *self);
void td_limit_weigh(td_durability *self);
td_code td_limit_fail(const td_durability *self, td_error *err);

/* What max_disk leaves for putting rows to rest or for a snapshot, and what any limit leaves once
 * those have had theirs. */
uint64_t td_limit_left(const td_durability *self);
uint64_t td_limit_spare(const td_durability *self);

/* For a write that the disk has no room for. Returns whether it should wait for room to be made. */
bool td_room_make(td_durability *self);
bool td_room_is_coming(td_durability *self);
void td_room_end_making(td_durability *self); /* if no more is coming */

/* Whether a snapshot has to wait for the rows that are being put to rest, to fit max_disk. */
bool td_room_delays_snapshot(const td_durability *self);

/* The most that a pack is made to hold. The reserve has room to tidy one, which the second lends.
 */
uint64_t td_room_pack_size(const td_durability *self);
void td_room_lend(td_durability *self, uint64_t size);

/* Works out the journal's reserve. The second also allocates as much of it as it can. */
void td_room_weigh(td_durability *self);
void td_room_keep(td_durability *self);

/* These set `full` if the reserve has been eaten into, and clear it if there is room again. */
void td_room_check(td_durability *self);
void td_room_note_full(td_durability *self, const td_error *refusal);
void td_room_look_for(td_durability *self);

/* On a full disk. Fails once removals have had their half of the reserve. The other is for a
 * snapshot, without which no removal would ever give room back. */
td_code td_room_admit_removal(td_durability *self, td_error *err);

/* Gives the reserve up to a snapshot. */
void td_room_yield(td_durability *self, uint64_t snapshot_size);

/* With nothing left to keep, the files can go before the snapshot that they leave no room for.
 * Returns whether that freed anything. */
bool td_room_discard_if_empty(td_durability *self, const td_error *cause);

void td_watching_start(td_durability *self, uv_loop_t *loop);
void td_watching_schedule(td_durability *self);

/* Whether the directory, and with `files` all that it should hold, is in its place. If not, the
 * journal is broken. */
bool td_watching_check(td_durability *self, bool files);

/* While no compaction runs. It also brings back the rows at rest of which any copy is left. */
td_code td_watching_reclaim(td_durability *self, td_error *err);

#endif
