/* The disk that is kept allocated ahead of the journal, so that a full disk can be emptied. Only a
 * compaction gives room back, so the reserve has to hold the removals and then the snapshot. It
 * also holds what is left of a pack, which has to be copied before the pack can go. */
#include <unistd.h>

#include "daemon/durability/state.h"
#include "daemon/log.h"
#include "journal/space.h"

/* A delete in a frame of its own, with its writer's mark and the mark of a sync. */
#define REMOVAL_SIZE 128

/* What a compaction's new files take beside the data. */
#define NEW_FILES_SIZE (32 * TD_KIB)

#define LEAST_PACK (256 * TD_KIB)
#define MOST_PACK (16 * TD_MIB)

uint64_t td_room_pack_size(const td_durability *self)
{
    uint64_t size = TD_MIN(self->config.compact_slack / 4, td_durability_disk_limit(self) / 16);
    return TD_MIN(TD_MAX(size, LEAST_PACK), MOST_PACK);
}

void td_room_weigh(td_durability *self)
{
    td_limit_weigh(self);
    size_t things = td_store_entry_count(self->store) + td_store_run_count(self->store);
    uint64_t removals = (uint64_t)things * REMOVAL_SIZE;
    /* A snapshot that is being written has its room already. */
    const td_compacting *compacting = &self->compacting;
    bool under_way = compacting->running && compacting->job.number == self->journal.id.number;
    uint64_t for_snapshot = under_way ? 0 : self->limit.slack;
    uint64_t most = TD_MAX(removals, for_snapshot);
    uint64_t size = TD_MAX(removals, TD_MIN(td_durability_live_size(self), most));
    uint64_t for_pack = TD_MIN(td_store_disk(self->store)->pack_size, td_room_pack_size(self));
    uint64_t least = TD_DISK_RESERVE + for_pack - TD_MIN(for_pack, self->spilling.lent);
    self->journal.reserve = (td_reserve){least + size, least + most};
    self->weighed_at = self->journal.size;
}

void td_room_keep(td_durability *self)
{
    td_room_weigh(self);
    td_outfile_keep(&self->journal, self->journal.reserve.size);
}

void td_room_lend(td_durability *self, uint64_t size)
{
    bool lacks = size > 0 && (td_durability_is_short_of_room(self) || td_limit_spare(self) < size);
    self->spilling.lent = size;
    td_room_weigh(self);
    if (lacks) {
        uint64_t room = td_outfile_room(&self->journal);
        room -= TD_MIN(room, size);
        td_outfile_keep(&self->journal,
                        TD_MAX(TD_MIN(room, self->journal.reserve.size), TD_DISK_RESERVE / 8));
        self->room_when_full = TD_MIN(self->room_when_full, td_outfile_room(&self->journal));
    }
}

bool td_room_is_coming(td_durability *self)
{
    const td_compacting *compacting = &self->compacting;
    return !self->broken &&
           (!td_list_empty(&td_store_disk(self->store)->unused) ||
            td_spilling_may_free_disk(self) ||
            (compacting->failures == 0 &&
             (compacting->running || compacting->urgent || td_compacting_is_due(self))));
}

bool td_room_make(td_durability *self)
{
    td_backups_give_way(self);
    self->making_room |= !self->made_room && !self->closing && td_room_is_coming(self);
    return self->making_room;
}

void td_room_end_making(td_durability *self)
{
    if (self->making_room && !td_room_is_coming(self)) {
        self->making_room = false;
        self->made_room = true;
        self->config.on_room(self->config.context);
    }
}

bool td_room_delays_snapshot(const td_durability *self)
{
    return self->spilling.batch && td_limit_left(self) < td_durability_live_size(self);
}

void td_room_note_full(td_durability *self, const td_error *refusal)
{
    if (!self->full) {
        td_log("%s. Writes wait or are refused until there is room", refusal->message);
        self->full = true;
        td_store_disk(self->store)->packs_changed = true; /* less waste is now worth tidying */
        self->room_when_full = td_outfile_room(&self->journal);
        td_durability_retry_in(self, TD_FIRST_RETRY_MS);
    }
}

void td_room_check(td_durability *self)
{
    td_error err;
    td_room_weigh(self);
    if (TD_UNLIKELY(td_outfile_room(&self->journal) < self->journal.reserve.size) && !self->full &&
        !self->broken && !self->compacting.urgent && !self->making_room &&
        td_outfile_reserve(&self->journal, self->journal.reserve.size, &err) != TD_OK &&
        !td_room_make(self)) {
        td_room_note_full(self, &err);
    }
}

void td_room_look_for(td_durability *self)
{
    td_error ignored;
    td_room_weigh(self);
    /* Asking for more than the least keeps a disk that is nearly full from coming and going. */
    uint64_t wanted = self->journal.reserve.size + TD_DISK_RESERVE;
    if (!self->spilling.lent && td_outfile_reserve(&self->journal, wanted, &ignored) == TD_OK) {
        self->full = false;
        td_log("the disk has room again, and writes resume");
        td_spilling_retry_now(self);
    }
}

td_code td_room_admit_removal(td_durability *self, td_error *err)
{
    uint64_t kept = TD_MIN(self->room_when_full, self->journal.reserve.size) / 2;
    return self->compacting.running || self->compacting.urgent
               ? TD_OK
               : td_outfile_reserve(&self->journal, kept, err);
}

/* Room that is given up may go to another program, so it stays unless the snapshot would fit. */
void td_room_yield(td_durability *self, uint64_t snapshot_size)
{
    int fd = self->journal.fd;
    uint64_t room = td_space_held(fd) + td_space_of(fd).free,
             needed = snapshot_size + NEW_FILES_SIZE;
    if (room >= needed) {
        uint64_t for_removals = TD_MIN((room - needed) / 2, TD_DISK_RESERVE / 8);
        td_outfile_release(&self->journal);
        td_outfile_keep(&self->journal, self->broken ? 0 : for_removals);
    }
}

bool td_room_discard_if_empty(td_durability *self, const td_error *cause)
{
    if (td_store_entry_count(self->store) > 0 || td_store_run_count(self->store) > 0 ||
        !td_watching_check(self, false) || self->place != TD_PLACE_KEPT) {
        return false;
    }
    td_durability_break(self, cause);
    td_directory_prune(&self->directory, self->journal.id.number + 1);
    bool held = td_space_size(self->journal.fd) > 0;
    return ftruncate(self->journal.fd, 0) == 0 && held;
}
