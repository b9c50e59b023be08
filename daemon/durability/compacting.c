/* Runs a compaction's steps in turn on the loop and on a thread, while writes go on. */
#include "daemon/durability/state.h"
#include "daemon/log.h"

#define RETRY_MS 100

/* Nobody waits for a compaction of a disk that works, so it may back off for longer. */
#define DOUBLINGS_WHILE_FAILING 4
#define DOUBLINGS 9

/* On a full disk, garbage is worth clearing well before it has doubled the data. */
#define LEAST_GAIN (256 * TD_KIB)

static void note_success(td_durability *self)
{
    td_compacting *compacting = &self->compacting;
    uint64_t size = self->earlier_size = compacting->job.snapshot.size;
    compacting->excess = size - TD_MIN(size, compacting->job.live_size);
    compacting->failures = 0;
    self->written = TD_MAX(self->written, compacting->ticket);
    self->synced = TD_MAX(self->synced, compacting->ticket);
    if (self->broken && !td_outfile_failed(&self->journal)) {
        self->broken = false;
        td_log("all data is in a new file, and writes resume");
        td_durability_write(self);
    }
    if (self->full) {
        td_durability_retry_in(self, 0);
    }
}

static void note_failure(td_durability *self)
{
    td_compacting *compacting = &self->compacting;
    if (compacting->unlinked) {
        if (!compacting->job.snapshot.published) {
            td_directory_remove(&self->directory, self->journal.id, "");
        }
        self->journal.failure = self->cause;
    } else if (!self->broken) {
        td_outfile_keep(&self->journal, TD_DISK_RESERVE);
    }
    if (compacting->failures == 0 && !atomic_load(&compacting->job.cancelled)) {
        td_log("compaction failed, and will be tried again: %s", compacting->error.message);
    }
    unsigned most = self->full || self->broken ? DOUBLINGS_WHILE_FAILING : DOUBLINGS;
    td_durability_retry_in(self, (uint64_t)RETRY_MS << TD_MIN(compacting->failures, most));
    compacting->failures++;
}

static void end(td_durability *self)
{
    td_compaction_end(&self->compacting.job);
    self->compacting.running = false;
    if (self->compacting.job.finished) {
        note_success(self);
    } else {
        note_failure(self);
    }
    td_compacting_start_if_due(self);
    td_durability_announce(self);
}

static bool goes_on(const td_compacting *compacting)
{
    return compacting->error.code == TD_OK && !compacting->job.finished &&
           !atomic_load(&compacting->job.cancelled);
}

static void write_capture(void *context)
{
    td_compacting *compacting = &((td_durability *)context)->compacting;
    if (td_compaction_write(&compacting->job, &compacting->error) != TD_OK) {
        td_outfile_close(&compacting->job.snapshot); /* removing a large file is slow */
    }
}

static void capture_next(void *context)
{
    td_durability *self = context;
    td_compacting *compacting = &self->compacting;
    if (goes_on(compacting) &&
        td_compaction_capture(&compacting->job, &compacting->error) == TD_OK) {
        td_worker_submit(&compacting->worker, write_capture, capture_next);
    } else {
        end(self);
    }
}

static void switch_journal(td_durability *self)
{
    td_compacting *compacting = &self->compacting;
    td_error err;
    td_durability_write(self);
    if (td_outfile_mark(&self->journal, TD_FRAME_END, &err) == TD_OK) {
        td_outfile_keep(&self->journal, 0);
    } else {
        td_durability_break(self, &err);
    }
    compacting->unlinked = self->broken;
    compacting->ticket = self->staged;
    compacting->job.live_size = td_store_persistent_bytes(self->store);
    self->earlier_size += self->journal.size;
    self->syncing.retired_fd = td_outfile_detach(&self->journal);
    self->journal = compacting->job.journal;
    compacting->job.journal = (td_outfile){0};
    td_syncing_start_if_wanted(self);
}

static void prepare(void *context)
{
    td_compacting *compacting = &((td_durability *)context)->compacting;
    td_compaction_prepare(&compacting->job, &compacting->error);
}

static void on_prepared(void *context)
{
    td_durability *self = context;
    td_compacting *compacting = &self->compacting;
    if (goes_on(compacting) &&
        td_compaction_begin(&compacting->job, self->store, &compacting->error) == TD_OK) {
        switch_journal(self);
    }
    capture_next(self);
    td_durability_announce(self);
}

void td_compacting_start(td_durability *self)
{
    td_compacting *compacting = &self->compacting;
    uint64_t live = td_store_persistent_bytes(self->store);
    /* On a full disk the reserve is the only room, and it is enough if little is left alive. */
    if (self->full && !self->broken && live < TD_DISK_RESERVE / 2) {
        td_outfile_keep(&self->journal, TD_DISK_RESERVE / 8);
    }
    compacting->job = (td_compaction){.directory = &self->directory,
                                      .budget = self->config.budget,
                                      .number = self->journal.id.number + 1,
                                      .live_size = live};
    compacting->error.code = TD_OK;
    compacting->running = true;
    compacting->unlinked = false;
    compacting->behind_at = td_durability_disk_size(self) + live +
                            TD_MIN(self->config.compact_slack, (uint64_t)INT64_MAX);
    td_worker_submit(&compacting->worker, prepare, on_prepared);
}

static bool is_due(const td_durability *self)
{
    uint64_t live = td_store_persistent_bytes(self->store) + self->compacting.excess;
    uint64_t size = td_durability_disk_size(self);
    /* The slack is never less than an empty journal, which no compaction makes smaller. */
    uint64_t slack = TD_MAX(self->config.compact_slack, TD_KIB);
    return self->broken || (size > 2 * live && size - 2 * live > slack) ||
           (self->full && size > live + live / 4 + LEAST_GAIN);
}

void td_compacting_start_if_due(td_durability *self)
{
    if (!self->compacting.running && is_due(self) && !self->closing &&
        self->syncing.retired_fd < 0 && !uv_is_active((uv_handle_t *)&self->retry)) {
        td_compacting_start(self);
    }
}
