/* When the journal is written, synced and compacted. All of this is called on the loop. */
#ifndef TD_DAEMON_DURABILITY_H
#define TD_DAEMON_DURABILITY_H

#include <uv.h>

#include "store/write.h"

typedef struct td_durability td_durability;

typedef enum td_fsync {
    TD_FSYNC_SECOND,
    TD_FSYNC_ALWAYS,
    TD_FSYNC_NEVER,
} td_fsync;

typedef struct td_durability_config {
    const char *data_dir; /* made, with its parents, if it is missing */
    td_fsync fsync;
    size_t compact_slack; /* see docs/durability.md */
    uint64_t max_disk;    /* 0 leaves it to the file system's size */
    double idle_seconds;  /* after which rows leave memory */
    td_budget *budget;    /* all of the daemon's memory */
    void *context;
    /* Safe or synced rose, or the state changed. It comes from the loop, and never from within a
     * call made here, so after a commit the caller looks at td_durability_safe itself. */
    void (*on_progress)(void *context);
    /* Likewise, after rows have been written out or have left memory. */
    void (*on_room)(void *context);
    /* Called now and then during replay. */
    void (*on_replay)(void *context);
} td_durability_config;

/* Locks the data directory and replays it into an empty store. */
td_code td_durability_open(uv_loop_t *loop, const td_durability_config *config, td_store *store,
                           td_durability **durability, td_error *err);

/* Between prepare and apply: reserves disk and encodes. It may refuse with `io` or `limit`, or
 * postpone rows (store/errand.h) while room is made. The change is then abandoned. Otherwise the
 * change must be applied. */
td_code td_durability_stage(td_durability *durability, const td_change *change, td_error *err);

/* Once for a batch, with no change between prepare and apply: writes what is staged. */
void td_durability_commit(td_durability *durability);

/* After the last step of a deletion that was committed in an earlier turn. */
void td_durability_note_freed(td_durability *durability);

/* A ticket that rises with each journalled change. */
uint64_t td_durability_staged(const td_durability *durability);

/* Replies up to this ticket may leave: it is written or, under TD_FSYNC_ALWAYS, synced, or it is
 * a removal that a full disk has no room to record. */
uint64_t td_durability_safe(const td_durability *durability);

uint64_t td_durability_synced(const td_durability *durability);

/* Asks for all that is staged to be synced now, which it is once td_durability_synced has reached
 * the ticket. Fails with `io` if the data directory is lost, or has no room to record removals. */
td_code td_durability_flush(td_durability *durability, uint64_t *ticket, td_error *err);

typedef enum td_disk_state {
    TD_DISK_READY,
    TD_DISK_BEHIND,  /* a compaction is outrun, or room is being made: writers wait */
    TD_DISK_FAILING, /* writes get `io`, and ring writers wait; removals may still be staged */
} td_disk_state;

td_disk_state td_durability_state(const td_durability *durability);

/* Whether a disk that is failing only lacks room. */
bool td_durability_is_full(const td_durability *durability);

/* While the disk is behind: whether a small write need not wait with those that outran it. Each
 * compaction lets only so many bytes pass, and none do while room is being made. */
bool td_durability_let_pass(td_durability *durability, size_t size);

/* The bytes that the data directory takes, and the most that it may now take: max_disk, or what its
 * file system can spare. Neither makes a system call. */
uint64_t td_durability_disk_used(const td_durability *durability);
uint64_t td_durability_disk_limit(const td_durability *durability);

typedef enum td_room_outlook {
    TD_NO_ROOM_COMING,
    TD_ROOM_COMING,
    TD_ROOM_BLOCKED, /* rows could leave memory, but the disk does not take them */
} td_room_outlook;

/* For a call that lacks memory: moves rows out of it. If that is blocked, `cause` says why. */
td_room_outlook td_durability_make_room(td_durability *durability, td_error *cause);

/* At a stop, when the loop no longer runs: blocks for one step of that. */
void td_durability_wait_for_room(td_durability *durability);

/* For a write that the store has postponed. */
void td_durability_write_out(td_durability *durability);

/* Blocks: writes, syncs, marks a clean stop and closes its handles. The store is not used after
 * this, and the memory is freed as the loop runs out. */
td_code td_durability_close(td_durability *durability, td_error *err);

#endif
