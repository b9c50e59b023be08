/* Staging and writing, and what happens when they fail. */
#include "daemon/durability/state.h"
#include "daemon/log.h"

#define FIRST_RETRY_MS 10
#define FULL_RETRY_MS 200

void td_durability_announce(td_durability *self)
{
    if (!self->closing) {
        self->config.on_progress(self->config.context);
    }
}

static void check_for_room(td_durability *self)
{
    td_error ignored;
    /* Asking for more than the least keeps a disk that is nearly full from coming and going. */
    if (td_outfile_reserve(&self->journal, 2 * TD_DISK_RESERVE, &ignored) == TD_OK) {
        self->full = false;
        td_log("the disk has room again, and writes resume");
    }
}

static void on_retry(uv_timer_t *timer)
{
    td_durability *self = timer->data;
    if (self->full && !self->broken && !self->compacting.running) {
        check_for_room(self);
    }
    td_compacting_start_if_due(self);
    if (self->full && !self->compacting.running) {
        td_durability_retry_in(self, FULL_RETRY_MS);
    }
    td_durability_announce(self);
}

void td_durability_retry_in(td_durability *self, uint64_t milliseconds)
{
    uv_timer_start(&self->retry, on_retry, milliseconds, 0);
}

void td_durability_break(td_durability *self, const td_error *cause)
{
    if (!self->broken) {
        td_log("%s. Writes wait or are refused until all data is in a new file", cause->message);
        td_durability_retry_in(self, FIRST_RETRY_MS);
    }
    self->broken = true;
    self->cause = *cause;
    self->journal.failure = self->cause;
}

static void note_refusal(td_durability *self, const td_error *refusal)
{
    if (td_outfile_failed(&self->journal)) {
        td_durability_break(self, refusal);
    } else if (refusal->code == TD_ERR_IO && !self->full) {
        td_log("%s. Writes wait or are refused until there is room", refusal->message);
        self->full = true;
        td_durability_retry_in(self, FIRST_RETRY_MS);
    }
}

/* Removals go on, since they may be what lets a snapshot fit. One that finds no usable file is
 * written by no frame, but by the next snapshot. */
static td_code stage_while_broken(td_durability *self, const td_change *change, td_error *err)
{
    if (!td_change_only_frees(change)) {
        *err = self->cause;
        return err->code;
    }
    td_error problem;
    if (!td_outfile_failed(&self->journal) &&
        td_outfile_stage(&self->journal, change, &problem) != TD_OK) {
        problem.code = TD_ERR_IO;
        td_durability_break(self, &problem);
    }
    self->staged++;
    return TD_OK;
}

td_code td_durability_stage(td_durability *self, const td_change *change, td_error *err)
{
    if (!td_change_is_journalled(change)) {
        return TD_OK;
    }
    if (TD_UNLIKELY(self->broken)) {
        return stage_while_broken(self, change, err);
    }
    if (TD_UNLIKELY(td_outfile_stage(&self->journal, change, err) != TD_OK)) {
        note_refusal(self, err);
        return err->code;
    }
    self->staged++;
    return TD_OK;
}

void td_durability_write(td_durability *self)
{
    td_error err;
    if (td_outfile_flush(&self->journal, &err) != TD_OK) {
        td_durability_break(self, &err);
    } else if (!self->broken && self->written < self->staged) {
        self->written = self->staged;
        td_syncing_schedule(self);
    }
}

void td_durability_commit(td_durability *self)
{
    if (self->written < self->staged) {
        td_durability_write(self);
        td_compacting_start_if_due(self);
    }
}

uint64_t td_durability_staged(const td_durability *self)
{
    return self->staged;
}

uint64_t td_durability_safe(const td_durability *self)
{
    return self->config.fsync == TD_FSYNC_ALWAYS ? self->synced : self->written;
}

uint64_t td_durability_synced(const td_durability *self)
{
    return self->synced;
}

td_disk_state td_durability_state(const td_durability *self)
{
    if (self->full || self->broken) {
        return TD_DISK_FAILING;
    }
    return self->compacting.running && td_durability_disk_size(self) > self->compacting.behind_at
               ? TD_DISK_BEHIND
               : TD_DISK_READY;
}
