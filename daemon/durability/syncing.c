/* fsync, on a thread of its own. All that was written when one begins is covered by it. */
#include <errno.h>
#include <unistd.h>

#include "daemon/durability/state.h"

#define PERIOD_MS 1000

static void sync_files(void *context)
{
    td_durability *self = context;
    td_sync_job *job = &self->syncing.job;
    if (job->retired_fd >= 0 && job->retired_size > 0) {
        TEMP_FAILURE_RETRY(ftruncate(job->retired_fd, (off_t)job->retired_size));
    }
    if (job->fd >= 0 &&
        ((job->retired_fd >= 0 && fdatasync(job->retired_fd) != 0) || fdatasync(job->fd) != 0)) {
        job->error = errno;
    }
    job->misplaced = job->fd >= 0 && !td_directory_has(&self->directory,
                                                       td_file_name_of(job->id, "").text, job->fd);
    if (job->retired_fd >= 0) {
        close(job->retired_fd);
    }
}

/* The mark lets a later start tell damage to these frames from a torn tail, even if no write ever
 * follows. It needs no sync of its own. */
static void note_synced(td_durability *self, const td_sync_job *job)
{
    td_error err;
    self->synced = TD_MAX(self->synced, job->ticket);
    if (job->id.number == self->journal.id.number) {
        self->journal.synced = job->size;
        if (td_outfile_mark(&self->journal, TD_FRAME_SYNCED, &err) != TD_OK) {
            td_durability_break(self, &err);
        }
    }
}

static void on_synced(void *context)
{
    td_durability *self = context;
    const td_sync_job *job = &self->syncing.job;
    if (job->error) {
        td_error err;
        td_file_name name = td_file_name_of(job->id, "");
        errno = job->error;
        td_file_blame(self->directory.path, "sync", name.text, &err);
        td_durability_break(self, &err);
    } else if (job->fd >= 0 && !self->broken &&
               (!job->misplaced || td_watching_check(self, true))) {
        note_synced(self, job);
    }
    td_syncing_start_if_wanted(self);
    td_compacting_settle(self);
    td_durability_announce(self);
}

void td_syncing_start_if_wanted(td_durability *self)
{
    td_syncing *syncing = &self->syncing;
    bool wanted = !self->broken && TD_MIN(syncing->wanted, self->written) > self->synced;
    if (syncing->worker.busy || !(wanted || syncing->retired_fd >= 0)) {
        return;
    }
    syncing->job = (td_sync_job){.retired_fd = syncing->retired_fd,
                                 .retired_size = syncing->retired_size,
                                 .fd = self->broken ? -1 : self->journal.fd,
                                 .id = self->journal.id,
                                 .size = self->journal.size,
                                 .ticket = self->written};
    syncing->retired_fd = -1;
    td_worker_submit(&syncing->worker, sync_files, on_synced);
}

static void on_period(uv_timer_t *timer)
{
    td_durability *self = timer->data;
    self->syncing.wanted = TD_MAX(self->syncing.wanted, self->written);
    td_syncing_start_if_wanted(self);
}

void td_syncing_schedule(td_durability *self)
{
    td_syncing *syncing = &self->syncing;
    if (self->config.fsync == TD_FSYNC_ALWAYS) {
        syncing->wanted = self->staged;
    }
    if (self->config.fsync == TD_FSYNC_SECOND && !uv_is_active((uv_handle_t *)&syncing->timer)) {
        uv_timer_start(&syncing->timer, on_period, PERIOD_MS, 0);
    }
    td_syncing_start_if_wanted(self);
}
