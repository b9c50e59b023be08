/* Runs a compaction's steps in turn on the loop and on a thread, while writes go on. */
#include "daemon/durability/state.h"
#include "daemon/log.h"
#include "store/delete_run.h"

#define RETRY_MS 100

/* Nobody waits for a compaction of a disk that works, so it may back off for longer. */
#define DOUBLINGS_WHILE_FAILING 4
#define DOUBLINGS 9

/* On a full disk, garbage is worth clearing well before it has doubled the data. */
#define LEAST_GAIN (256 * TD_KIB)

/* Of the slack: what small writes may add to a compaction that is behind. */
#define PASSING_PART 64

static void note_success(td_durability *self)
{
    td_compacting *compacting = &self->compacting;
    uint64_t size = self->earlier_size = compacting->job.snapshot.size;
    compacting->excess = size - TD_MIN(size, compacting->job.live_size);
    compacting->failures = 0;
    td_inventory_replace(&self->inventory, &compacting->job.snapshot);
    if (!td_watching_check(self, true)) {
        return;
    }
    self->place = TD_PLACE_KEPT;
    self->written = TD_MAX(self->written, compacting->ticket);
    self->synced = TD_MAX(self->synced, compacting->ticket);
    if (self->broken && !td_outfile_failed(&self->journal)) {
        self->staged += self->unsaved; /* one ticket for those that the new journal has */
        self->broken = self->lacks_room = self->unsaved = false;
        td_log("all data is in a new file, and writes resume");
        td_durability_write(self);
    }
    td_room_check(self);
    if (self->full) {
        td_durability_retry_in(self, 0);
    }
}

static void retry_later(td_durability *self)
{
    td_compacting *compacting = &self->compacting;
    if (compacting->failures == 0) {
        td_log("compaction failed, and will be tried again: %s", compacting->error.message);
    }
    unsigned most = self->full || self->broken ? DOUBLINGS_WHILE_FAILING : DOUBLINGS;
    td_durability_retry_in(self, (uint64_t)RETRY_MS << TD_MIN(compacting->failures, most));
    compacting->failures++;
}

static void note_failure(td_durability *self)
{
    td_compacting *compacting = &self->compacting;
    if (compacting->job.snapshot.published) {
        td_inventory_add(&self->inventory, &compacting->job.snapshot);
    }
    if (compacting->unlinked) {
        if (!compacting->job.snapshot.published) {
            td_directory_remove(&self->directory, self->journal.id, "");
        }
        self->journal.failure = self->cause;
    } else if (!self->broken) {
        td_room_keep(self);
    }
    if (atomic_load(&compacting->job.cancelled) || !td_watching_check(self, false)) {
        return;
    }
    /* A disk that is mended from outside may take writes, and still have no room for a snapshot. */
    if (self->full && !self->broken) {
        td_room_look_for(self);
    }
    retry_later(self);
    if (td_error_is_full_disk(&compacting->error)) {
        if (self->broken) {
            td_durability_note_no_room(self);
        }
        if ((self->full || self->broken) && td_room_discard_if_empty(self, &compacting->error)) {
            uv_timer_stop(&self->retry);
        }
    }
}

/* A removed file keeps its room until its last descriptor is closed. */
void td_compacting_settle(td_durability *self)
{
    const td_syncing *syncing = &self->syncing;
    if (self->compacting.urgent && !self->compacting.running && syncing->retired_fd < 0 &&
        !(syncing->worker.busy && syncing->job.retired_fd >= 0)) {
        self->compacting.urgent = false;
        if (!self->broken) {
            td_room_keep(self);
        }
    }
    td_compacting_start_if_due(self);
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
    td_compacting_settle(self);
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
        td_compaction_capture(&compacting->job, &compacting->error) == TD_OK &&
        /* The last step removes files, which must still be our own. */
        (compacting->job.capture || td_watching_check(self, false))) {
        td_worker_submit(&compacting->worker, write_capture, capture_next);
    } else {
        end(self);
    }
    /* Writes may be waiting for the snapshot, or for the memory that it kept. */
    if (!self->closing) {
        self->config.on_room(self->config.context);
    }
}

/* Freeing blocks may wait for the disk, so it is left to the sync unless the room could be missed.
 */
static void give_back_reserve(td_durability *self)
{
    if (td_durability_is_short_of_room(self) ||
        td_limit_spare(self) / 4 < self->limit.slack + td_outfile_room(&self->journal)) {
        td_outfile_keep(&self->journal, 0);
    } else {
        self->syncing.retired_size = self->journal.size;
    }
}

static void switch_journal(td_durability *self)
{
    td_compacting *compacting = &self->compacting;
    td_error err;
    td_durability_write(self);
    self->syncing.retired_size = 0;
    if (td_outfile_mark(&self->journal, TD_FRAME_END, &err) == TD_OK) {
        give_back_reserve(self);
    } else {
        td_durability_break(self, &err);
    }
    compacting->unlinked = self->broken;
    compacting->ticket = self->staged;
    compacting->job.live_size = td_store_persistent_bytes(self->store);
    self->earlier_size += self->journal.size;
    td_inventory_add(&self->inventory, &self->journal);
    self->syncing.retired_fd = td_outfile_detach(&self->journal);
    self->journal = compacting->job.journal;
    compacting->job.journal = (td_outfile){0};
    td_room_weigh(self);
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
    if (self->place != TD_PLACE_KEPT) {
        if (td_watching_reclaim(self, &compacting->error) != TD_OK) {
            retry_later(self);
            return;
        }
    } else if (!td_watching_check(self, false)) {
        return;
    } else if (td_durability_is_short_of_room(self) || self->lacks_room) {
        td_room_yield(self, live);
    }
    compacting->job = (td_compaction){.directory = &self->directory,
                                      .budget = self->config.budget,
                                      .number = self->journal.id.number + 1,
                                      .live_size = live};
    compacting->error.code = TD_OK;
    compacting->running = true;
    compacting->urgent = td_durability_is_short_of_room(self) && !self->broken;
    compacting->unlinked = false;
    compacting->passed = 0;
    compacting->behind_at = td_durability_disk_size(self) + live + self->limit.slack / 4;
    td_worker_submit(&compacting->worker, prepare, on_prepared);
}

/* Small removals may use up the reserve and yet leave little garbage to show for it. */
static bool gains_room(const td_durability *self, uint64_t size, uint64_t live)
{
    const td_outfile *journal = &self->journal;
    return size > live + live / 16 + LEAST_GAIN ||
           (journal->size > LEAST_GAIN &&
            td_outfile_room(journal) + LEAST_GAIN < journal->reserve.size);
}

bool td_compacting_is_due(const td_durability *self)
{
    uint64_t live = td_durability_live_size(self), size = td_durability_disk_size(self);
    /* The slack is never less than an empty journal, which no compaction makes smaller. */
    uint64_t slack = TD_MAX(td_durability_slack(self), TD_KIB);
    return self->broken || (size > 2 * live && size - 2 * live > slack) ||
           (td_durability_is_short_of_room(self) && gains_room(self, size, live));
}

/* The next cannot start until a sync has taken the last one's old journal. */
bool td_compacting_is_behind(const td_durability *self)
{
    return self->compacting.running ? td_durability_disk_size(self) > self->compacting.behind_at
                                    : self->syncing.retired_fd >= 0 && td_compacting_is_due(self);
}

bool td_durability_let_pass(td_durability *self, size_t size)
{
    td_compacting *compacting = &self->compacting;
    if (self->place != TD_PLACE_KEPT || compacting->urgent || self->making_room ||
        compacting->passed + size > self->limit.slack / PASSING_PART) {
        return false;
    }
    compacting->passed += size;
    return true;
}

/* While the disk is merely full, the timer only looks for room. */
static bool must_wait(const td_durability *self)
{
    return uv_is_active((const uv_handle_t *)&self->retry) &&
           (self->broken || self->compacting.failures > 0);
}

void td_compacting_start_if_due(td_durability *self)
{
    if (!self->compacting.running && td_compacting_is_due(self) && !self->closing &&
        self->syncing.retired_fd < 0 && !must_wait(self) &&
        !td_store_doomed_run(self->store).data && !td_room_delays_snapshot(self)) {
        td_compacting_start(self);
    }
}
