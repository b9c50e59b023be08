/* What the files of this directory share.
 *
 * A disk goes wrong in two ways. When it is *full*, a reservation fails before anything is written,
 * the change is refused, and a timer tries again. When a write or sync fails the journal is
 * *broken*: what its file holds is unknown, and a second fsync would lie. Memory is then the only
 * whole copy, so the cure is a compaction, and until one finishes no ticket becomes safe. */
#ifndef TD_DAEMON_DURABILITY_STATE_H
#define TD_DAEMON_DURABILITY_STATE_H

#include "daemon/durability/durability.h"
#include "daemon/durability/worker.h"
#include "journal/compaction.h"

typedef struct td_sync_job {
    int retired_fd; /* or -1: synced first, and closed */
    int fd;         /* or -1 only to close the other */
    td_file_id id;
    uint64_t size, ticket; /* that had been written when it began */
    int error;
} td_sync_job;

typedef struct td_syncing {
    td_worker worker;
    td_sync_job job;
    uv_timer_t timer;
    int retired_fd;  /* or -1: the journal before this one, until a job takes it */
    uint64_t wanted; /* the ticket to sync as soon as the worker is free */
} td_syncing;

typedef struct td_compacting {
    td_worker worker;
    td_compaction job;
    td_error error; /* of the job */
    bool running;
    bool unlinked;      /* the journal before the job's had failed, and does not lead to it */
    uint64_t ticket;    /* the last that the snapshot holds */
    uint64_t behind_at; /* the size on disk from which writers wait for it */
    uint64_t excess;    /* by how much the last snapshot was larger than the store's estimate */
    unsigned failures;  /* in a row */
} td_compacting;

struct td_durability {
    uint64_t staged, written, synced; /* tickets */
    bool full, broken, closing;
    td_durability_config config;
    td_store *store;
    td_outfile journal;
    uint64_t earlier_size; /* of the files before the journal */
    td_syncing syncing;
    td_compacting compacting;
    uv_timer_t retry; /* while it runs, no compaction starts */
    td_error cause;   /* of being broken */
    int open_handles;
    td_directory directory;
};

static inline uint64_t td_durability_disk_size(const td_durability *self)
{
    return self->earlier_size + self->journal.size;
}

/* Writes what is staged, and breaks the journal if that fails. */
void td_durability_write(td_durability *self);
void td_durability_break(td_durability *self, const td_error *cause);
void td_durability_retry_in(td_durability *self, uint64_t milliseconds);
void td_durability_announce(td_durability *self);

/* Starts what the policy asks for, now that more has been written. */
void td_syncing_schedule(td_durability *self);
void td_syncing_start_if_wanted(td_durability *self);

void td_compacting_start_if_due(td_durability *self);
void td_compacting_start(td_durability *self);

#endif
