/* Opening and closing. */
#include <unistd.h>

#include "daemon/durability/state.h"
#include "daemon/log.h"
#include "journal/recover.h"

static void on_closed(uv_handle_t *handle)
{
    td_durability *self = handle->data;
    if (--self->open_handles == 0) {
        td_free(NULL, self, sizeof *self);
    }
}

static void close_handle(td_durability *self, void *handle)
{
    self->open_handles++;
    uv_close(handle, on_closed);
}

static void stop_worker(td_durability *self, td_worker *worker)
{
    if (worker->started) {
        td_worker_stop(worker);
        close_handle(self, &worker->wake);
    }
}

static void release(td_durability *self)
{
    stop_worker(self, &self->compacting.worker);
    stop_worker(self, &self->spilling.worker);
    stop_worker(self, &self->removing.worker);
    close_handle(self, &self->spilling.step);
    close_handle(self, &self->spilling.tick);
    stop_worker(self, &self->syncing.worker);
    close_handle(self, &self->syncing.timer);
    close_handle(self, &self->retry);
    close_handle(self, &self->backups.timer);
    close_handle(self, &self->watching.timer);
    if (self->watching.fd >= 0) {
        close_handle(self, &self->watching.poll);
        close(self->watching.fd);
    }
    td_inventory_free(&self->inventory);
    td_outfile_close(&self->journal);
    td_directory_close(&self->directory);
}

static void log_weaknesses(const td_directory *directory)
{
    if (directory->lock.socket >= 0) {
        td_log("the file system of %s has no locks. A second daemon is still kept out, unless it "
               "starts on another host at the same moment",
               directory->path);
    }
    if (!td_directory_can_sync(directory)) {
        td_log("the file system of %s cannot sync a directory, so whether a new file outlasts a "
               "power cut is up to it",
               directory->path);
    }
}

static td_code recover(td_durability *self, td_error *err)
{
    const td_durability_config *config = &self->config;
    td_recovery recovery = {&self->directory, self->store,     config->budget,
                            td_log,           config->context, config->on_replay};
    TD_TRY(td_directory_open(&self->directory, config->data_dir, err));
    log_weaknesses(&self->directory);
    td_code code = td_recover(&recovery, &self->journal, &self->earlier_size, err);
    if (code == TD_OK) {
        code = td_inventory_take(&self->inventory, &self->journal, err);
    }
    if (code == TD_OK) { /* unless the journal is synced, it may yet come to name other files */
        code = td_disk_survey(td_store_disk(self->store), !td_outfile_failed(&self->journal), err);
    }
    if (code != TD_OK) {
        td_inventory_free(&self->inventory);
        td_outfile_close(&self->journal);
        td_directory_close(&self->directory);
    }
    return code;
}

td_code td_durability_open(uv_loop_t *loop, const td_durability_config *config, td_store *store,
                           td_durability **durability, td_error *err)
{
    td_durability *self = td_alloc_zeroed(NULL, sizeof *self);
    if (!self) {
        return td_fail_memory(err);
    }
    self->config = *config;
    self->store = store;
    self->syncing.retired_fd = -1;
    if (recover(self, err) != TD_OK) {
        td_free(NULL, self, sizeof *self);
        return err->code;
    }
    uv_timer_init(loop, &self->retry);
    uv_timer_init(loop, &self->syncing.timer);
    self->retry.data = self->syncing.timer.data = self;
    td_limit_start(self);
    td_watching_start(self, loop);
    td_spilling_start(self, loop);
    td_backups_start(self, loop);
    if (td_worker_start(&self->syncing.worker, loop, self, err) != TD_OK ||
        td_worker_start(&self->compacting.worker, loop, self, err) != TD_OK ||
        td_worker_start(&self->spilling.worker, loop, self, err) != TD_OK ||
        td_worker_start(&self->removing.worker, loop, self, err) != TD_OK) {
        release(self);
        return err->code;
    }
    td_durability_write(self); /* finds out whether the journal has failed already */
    td_room_keep(self);
    td_room_check(self);
    td_durability_retry_in(self, 0);
    *durability = self;
    return TD_OK;
}

static void wait_for_workers(td_durability *self)
{
    td_worker_wait(&self->compacting.worker);
    td_worker_wait(&self->syncing.worker);
}

static bool mark_stop(td_durability *self)
{
    td_error err;
    if (!td_watching_check(self, !self->broken) || self->broken) {
        return false;
    }
    if (td_outfile_sync(&self->journal, &err) != TD_OK ||
        td_outfile_mark(&self->journal, TD_FRAME_STOP, &err) != TD_OK ||
        td_outfile_sync(&self->journal, &err) != TD_OK) {
        td_durability_break(self, &err);
        return false;
    }
    td_room_keep(self);
    return td_watching_check(self, true);
}

static void leave_little_to_replay(td_durability *self)
{
    td_spilling_finish(self);
    td_durability_write(self);
    td_worker_wait(&self->syncing.worker);
    if (!self->broken && td_compacting_is_due(self)) {
        td_compacting_start(self);
        wait_for_workers(self);
    }
}

td_code td_durability_close(td_durability *self, td_error *err)
{
    self->closing = true;
    td_backups_stop(self);
    atomic_store(&self->compacting.job.cancelled, true);
    wait_for_workers(self);
    leave_little_to_replay(self);
    bool stopped = mark_stop(self);
    /* The first try may only discard the files of an empty store, to make room for the second. */
    for (int tries = 0; !stopped && tries < 2; tries++) {
        td_compacting_start(self);
        wait_for_workers(self);
        stopped = mark_stop(self);
    }
    self->synced = stopped ? self->staged : self->synced;
    td_removing_drive(self);
    td_worker_wait(&self->removing.worker);
    td_worker_wait(&self->syncing.worker);
    const char *lost = self->place == TD_PLACE_KEPT ? "the latest writes" : "all data";
    td_code code =
        stopped ? TD_OK : td_fail(err, TD_ERR_IO, "%s may be lost: %s", lost, self->cause.message);
    release(self);
    return code;
}
