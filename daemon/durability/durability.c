/* Staging and writing, and what happens when they fail. */
#include "daemon/durability/state.h"
#include "daemon/log.h"
#include "store/errand.h"

#define FULL_RETRY_MS 200

void td_durability_announce(td_durability *self)
{
    if (!self->closing) {
        self->config.on_progress(self->config.context);
    }
}

static void on_retry(uv_timer_t *timer)
{
    td_durability *self = timer->data;
    if (self->full || self->lacks_room) {
        td_backups_give_way(self);
    }
    /* This comes first, since the room that is found may be too little for what was refused. */
    td_compacting_start_if_due(self);
    td_room_end_making(self);
    if (self->full && !self->broken && !self->compacting.running) {
        td_room_look_for(self);
    }
    if (self->full && !self->compacting.running && !uv_is_active((uv_handle_t *)timer)) {
        td_durability_retry_in(self, FULL_RETRY_MS);
    }
    td_durability_announce(self);
}

void td_durability_retry_in(td_durability *self, uint64_t milliseconds)
{
    uv_timer_start(&self->retry, on_retry, milliseconds, 0);
}

static void note_unsaved(td_durability *self)
{
    if (!self->unsaved) {
        td_log("there is no room to record removals. They go on, but until all data is in a new "
               "file, a restart would undo them");
    }
    self->unsaved = true;
}

void td_durability_note_no_room(td_durability *self)
{
    uint64_t safe = td_durability_safe(self);
    self->lacks_room = true;
    if (self->last_addition <= safe && safe < self->staged) {
        self->excused = self->staged;
        note_unsaved(self);
    }
}

void td_durability_break(td_durability *self, const td_error *cause)
{
    if (!self->broken) {
        td_log("%s. Writes wait or are refused until all data is in a new file", cause->message);
        td_durability_retry_in(self, TD_FIRST_RETRY_MS);
    }
    self->broken = true;
    self->cause = *cause;
    self->journal.failure = self->cause;
    if (td_error_is_full_disk(cause)) {
        td_durability_note_no_room(self);
    }
}

static td_code refuse(const td_durability *self, td_error *err)
{
    *err = self->cause;
    return err->code;
}

static bool has_effect(const td_change *change, td_effect_type type)
{
    const td_effect *effect = change->first;
    while (effect && effect->type != type) {
        effect = effect->next;
    }
    return effect != NULL;
}

/* A rewind writes again what it keeps of a chunk. */
static void note_removal(td_durability *self, const td_change *change)
{
    if (has_effect(change, TD_EFFECT_REMOVE) || has_effect(change, TD_EFFECT_CHUNKS)) {
        self->last_move = self->staged + 1;
    }
}

/* Removals go on, since they may be what lets a snapshot fit. One that finds no usable file is
 * written by no frame, but by the next snapshot. */
static td_code stage_while_broken(td_durability *self, const td_change *change, td_error *err)
{
    if (!td_change_only_frees(change) ||
        (self->place == TD_PLACE_LOST && self->compacting.failures > 0)) {
        return refuse(self, err);
    }
    td_error problem;
    if (!td_outfile_failed(&self->journal) &&
        td_outfile_stage(&self->journal, change, &problem) != TD_OK) {
        problem.code = TD_ERR_IO;
        td_durability_break(self, &problem);
    }
    note_removal(self, change);
    if (self->lacks_room) {
        note_unsaved(self);
    } else {
        self->staged++;
    }
    return TD_OK;
}

static td_code on_refusal(td_durability *self, const td_change *change, td_error *err)
{
    if (td_change_only_frees(change) && td_error_is_full_disk(err)) {
        td_durability_write(self);
        td_durability_break(self, err);
        return stage_while_broken(self, change, err);
    }
    if (td_outfile_failed(&self->journal)) {
        td_durability_break(self, err);
    } else if (err->code == TD_ERR_IO) {
        if (has_effect(change, TD_EFFECT_APPEND) && td_room_make(self)) {
            return td_postpone(self->store, err);
        }
        td_room_note_full(self, err);
    }
    return err->code;
}

td_code td_durability_stage(td_durability *self, const td_change *change, td_error *err)
{
    if (!td_change_is_journalled(change)) {
        return TD_OK;
    }
    if (TD_UNLIKELY(self->broken)) {
        return stage_while_broken(self, change, err);
    }
    if (TD_UNLIKELY(self->weighed_at != self->journal.size)) {
        td_room_weigh(self);
    }
    bool removal = td_change_only_frees(change);
    if (TD_UNLIKELY(self->full && removal && td_room_admit_removal(self, err) != TD_OK) ||
        TD_UNLIKELY(td_outfile_stage(&self->journal, change, err) != TD_OK)) {
        return on_refusal(self, change, err);
    }
    if (removal) {
        note_removal(self, change);
    } else {
        self->last_addition = self->staged + 1;
    }
    self->staged++;
    return TD_OK;
}

td_code td_durability_stage_move(td_durability *self, const td_change *change, td_error *err)
{
    if (!td_change_is_journalled(change)) {
        return TD_OK;
    }
    if ((self->full && td_room_admit_removal(self, err) != TD_OK) ||
        td_outfile_stage(&self->journal, change, err) != TD_OK) {
        if (td_outfile_failed(&self->journal)) {
            td_durability_break(self, err);
        }
        return err->code;
    }
    self->last_move = ++self->staged;
    return TD_OK;
}

void td_durability_write(td_durability *self)
{
    td_error err;
    if (td_outfile_flush(&self->journal, &err) != TD_OK) {
        td_durability_break(self, &err);
    } else if (!self->broken && self->written < self->staged) {
        self->written = self->staged;
        self->made_room = false;
        td_syncing_schedule(self);
        td_watching_schedule(self);
    }
}

void td_durability_commit(td_durability *self)
{
    if (self->written < self->staged || self->unsaved) {
        td_durability_write(self);
        td_room_check(self);
        td_compacting_start_if_due(self);
    }
    td_spilling_drive(self);
    td_removing_drive(self);
    if (TD_UNLIKELY(self->making_room)) {
        self->journal.cramped = true;
        td_compacting_start_if_due(self);
        if (!td_room_is_coming(self)) {
            td_durability_retry_in(self, 0);
        }
    }
}

void td_durability_note_freed(td_durability *self)
{
    self->made_room = false;
    td_room_check(self);
    td_compacting_start_if_due(self);
}

td_code td_durability_flush(td_durability *self, uint64_t *ticket, td_error *err)
{
    td_durability_write(self);
    if (!td_watching_check(self, !self->broken)) {
        /* A compaction that has yet to heed its cancelling still uses the old directory. If that
         * is in its place, the files that it has just made must not be taken for another's. */
        if (!self->compacting.running) {
            TD_TRY(td_watching_reclaim(self, err));
        } else if (td_directory_check_place(&self->directory, err) != TD_OK) {
            TD_TRY(td_inventory_check_path(&self->inventory, &self->journal, err));
        }
    }
    if (self->unsaved) {
        return refuse(self, err);
    }
    /* Of what was synced before the files went, nothing is on the disk. */
    self->staged += self->place != TD_PLACE_KEPT;
    *ticket = self->syncing.wanted = self->staged;
    td_syncing_start_if_wanted(self);
    return TD_OK;
}

uint64_t td_durability_staged(const td_durability *self)
{
    return self->staged;
}

uint64_t td_durability_safe(const td_durability *self)
{
    uint64_t safe = self->config.fsync == TD_FSYNC_ALWAYS ? self->synced : self->written;
    return TD_MAX(safe, self->excused);
}

uint64_t td_durability_synced(const td_durability *self)
{
    return self->synced;
}

bool td_durability_is_full(const td_durability *self)
{
    return self->broken ? td_error_is_full_disk(&self->cause) : self->full;
}

td_disk_state td_durability_state(const td_durability *self)
{
    /* Writers wait for the first try at a cure that is likely to work. */
    if (TD_UNLIKELY(self->place != TD_PLACE_KEPT || self->compacting.urgent) &&
        self->compacting.failures == 0) {
        return TD_DISK_BEHIND;
    }
    if (TD_UNLIKELY(self->making_room)) {
        return TD_DISK_BEHIND;
    }
    if (self->full || self->broken) {
        return TD_DISK_FAILING;
    }
    return td_compacting_is_behind(self) ? TD_DISK_BEHIND : TD_DISK_READY;
}
