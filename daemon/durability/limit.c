/* The most that the data directory may take. It is enforced where the journal grows, and there it
 * leaves room for what has to follow a write: putting its rows to rest, and a snapshot. So these
 * are never refused for it, and neither are removals. */
#include <inttypes.h>

#include "daemon/durability/state.h"
#include "daemon/log.h"

#define MARGIN_PART 20
#define MOST_MARGIN (2048 * TD_MIB)

/* For new files, and for what removals add to the journal before a compaction is due. */
#define LEAST_OWED (512 * TD_KIB)

/* Files take whole blocks, and a new journal has its reserve before it is counted. */
#define UNCOUNTED TD_DISK_RESERVE

/* Garbage may take this part of what rows at rest leave. */
#define SLACK_PART 8
#define LEAST_SLACK (256 * TD_KIB)

/* In tenths of the limit. */
#define WARN_AT 8
#define CALM_AT 4 /* what is owed swings widely with each spill */

static uint64_t less(uint64_t size, uint64_t part)
{
    return size - TD_MIN(size, part);
}

static uint64_t named_size(const td_durability *self)
{
    const td_compacting *compacting = &self->compacting;
    return self->earlier_size + self->journal.size + td_outfile_room(&self->journal) +
           td_store_disk(self->store)->size +
           (compacting->running ? compacting->job.live_size + compacting->excess : 0);
}

uint64_t td_durability_disk_used(const td_durability *self)
{
    return named_size(self) + atomic_load(&td_store_disk(self->store)->scratch);
}

/* The limit apart from the file system's own end, which shows by itself. */
static uint64_t bound(const td_durability *self)
{
    return self->config.max_disk ? self->config.max_disk
                                 : TD_MAX(less(self->limit.reach, self->limit.margin),
                                          (uint64_t)self->config.budget->limit);
}

uint64_t td_durability_disk_limit(const td_durability *self)
{
    return TD_MIN(bound(self), TD_MIN(self->limit.reach, (uint64_t)INT64_MAX));
}

static uint64_t taken(const td_durability *self)
{
    return td_durability_disk_used(self) + td_spill_size(self->spilling.batch) + UNCOUNTED;
}

/* Rows that are put to rest leave the snapshot, so one room serves both. */
static uint64_t owed(const td_durability *self)
{
    uint64_t live = td_durability_live_size(self);
    return live + live / 16 + LEAST_OWED + self->spilling.lent;
}

uint64_t td_limit_left(const td_durability *self)
{
    return self->config.max_disk ? less(self->config.max_disk, taken(self)) : UINT64_MAX;
}

uint64_t td_limit_spare(const td_durability *self)
{
    return less(td_durability_disk_limit(self), taken(self) + owed(self));
}

td_code td_limit_fail(const td_durability *self, td_error *err)
{
    td_blame_disk_limit(self->directory.path, bound(self), self->config.max_disk != 0, err);
    return TD_ERR_IO;
}

static void note_space(td_durability *self, td_space space)
{
    self->limit.reach = td_durability_disk_used(self) + space.free;
    self->limit.margin = TD_MIN(space.size / MARGIN_PART, MOST_MARGIN);
}

static void warn_if_near(td_durability *self)
{
    uint64_t limit = td_durability_disk_limit(self);
    uint64_t needed = taken(self) + owed(self);
    bool near = needed > limit / 10 * (self->limit.warned ? CALM_AT : WARN_AT);
    if (near && !self->limit.warned) {
        td_log("%s is filling up: it needs %" PRIu64 " of the %" PRIu64 " bytes that %s. Writes "
               "will be refused at that limit",
               self->directory.path, needed, limit,
               limit == self->config.max_disk ? "max_disk allows" : "its disk can spare");
    }
    self->limit.warned = near;
}

/* What the journal takes beyond its reserve becomes live data, and is owed a second time. */
static td_code admit(void *context, td_space space, uint64_t growth, td_error *err)
{
    td_durability *self = context;
    note_space(self, space);
    warn_if_near(self);
    uint64_t ahead = less(td_outfile_room(&self->journal) + growth, self->journal.reserve.size);
    bool fits = taken(self) + owed(self) + growth + ahead <= bound(self);
    /* Without the flag, a directory that is no larger than memory has no limit at all. */
    bool small = !self->config.max_disk && named_size(self) + growth <= bound(self) &&
                 bound(self) == self->config.budget->limit;
    return fits || small ? TD_OK : td_limit_fail(self, err);
}

void td_limit_start(td_durability *self)
{
    note_space(self, td_space_of(self->journal.fd));
}

void td_limit_weigh(td_durability *self)
{
    td_disk *disk = td_store_disk(self->store);
    uint64_t left = less(td_durability_disk_limit(self), disk->size);
    self->limit.slack = TD_MIN(self->config.compact_slack, TD_MAX(left / SLACK_PART, LEAST_SLACK));
    self->journal.gate = (td_gate){admit, self, self->limit.slack / 8};
    td_disk_limit_scratch(disk, less(bound(self), named_size(self)), bound(self),
                          self->config.max_disk != 0);
}
