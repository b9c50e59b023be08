/* When rows are written out, leave memory and come back. One job runs at a time, on a thread of its
 * own, and a pass over many entries goes in steps that each hold the loop only briefly. */
#include <math.h>

#include "base/clock.h"
#include "daemon/durability/state.h"
#include "daemon/log.h"

/* In sixteenths of max_memory. Rows are refused from 12 on, so this starts well before. */
#define HIGH_WATER 11
#define LOW_WATER 9
#define MOST_UNWRITTEN 4

/* Fewer unwritten bytes than this are cheaper to keep in each snapshot. */
#define WORTH_A_CHUNK (16 * TD_KIB)
#define LEAST_VOLUME (64 * TD_KIB)

/* That one round of tidying copies, where there is plenty of room. */
#define MOST_TIDIED (256 * TD_MIB)

/* Of the slack: how far a full capped buffer may always be ahead of the disk. */
#define LEAD_PART 16
#define LEAST_LEAD (256 * TD_KIB)

/* How far all writers together may be ahead. */
#define SLACKS_AHEAD 4
#define LEAST_AHEAD (8 * TD_MIB)

#define TICK_MS 1000
#define RETRY_MS 100
#define DOUBLINGS 5

static size_t sixteenths(const td_durability *self, size_t count)
{
    return self->config.budget->limit / 16 * count;
}

static bool is_blocked(const td_durability *self)
{
    return self->broken || self->spilling.failures > 0;
}

static void on_step(uv_timer_t *timer)
{
    td_spilling_drive(timer->data);
}

static void announce_room(td_durability *self)
{
    if (!self->closing) {
        self->config.on_room(self->config.context);
    }
}

static void note_outcome(td_durability *self, td_code code, const td_error *failure)
{
    td_spilling *spilling = &self->spilling;
    if (code == TD_OK) {
        if (spilling->failures > 0) {
            td_log("rows can be written out again");
        }
        spilling->failures = 0;
        return;
    }
    if (spilling->failures == 0) {
        td_log("rows cannot be written out, and stay in memory and in the journal: %s",
               failure->message);
    }
    spilling->failure = *failure;
    td_store_disk(self->store)->packs_changed |= spilling->lent > 0; /* to be tidied again */
    if (!self->closing) {
        uv_timer_start(&spilling->step, on_step,
                       (uint64_t)RETRY_MS << TD_MIN(spilling->failures, DOUBLINGS), 0);
    }
    spilling->failures++;
}

static void write_batch(void *context)
{
    td_spill_write(((td_durability *)context)->spilling.batch);
}

/* A journal that is broken would take these effects without recording them. */
static td_code commit_batch(td_durability *self, td_error *err)
{
    td_arena arena = {.budget = self->config.budget};
    td_change change = {.store = self->store, .arena = &arena, .now = td_unix_time()};
    td_code code = self->broken || self->spilling.batch_is_void
                       ? TD_OK
                       : td_spill_prepare(self->spilling.batch, &change, err);
    code = code == TD_OK ? td_durability_stage_move(self, &change, err) : code;
    (code == TD_OK ? td_change_apply : td_change_abandon)(&change);
    td_arena_free(&arena);
    return code;
}

static void on_written(void *context)
{
    td_durability *self = context;
    td_error failure, of_writing;
    td_code code = commit_batch(self, &failure);
    if (td_spill_end(self->spilling.batch, &of_writing) != TD_OK) {
        failure = of_writing;
        code = failure.code;
    }
    self->spilling.batch = NULL;
    note_outcome(self, code, &failure);
    td_compacting_start_if_due(self);
    announce_room(self);
}

static void read_reload(void *context)
{
    td_reload_read(((td_durability *)context)->spilling.reload);
}

static void fill_reload(void *context)
{
    td_reload_fill(((td_durability *)context)->spilling.reload);
}

static void on_reload_filled(void *context)
{
    td_durability *self = context;
    td_reload_end(self->spilling.reload);
    self->spilling.reload = NULL;
    announce_room(self);
}

static void on_reload_read(void *context)
{
    td_durability *self = context;
    td_reload_reserve(self->spilling.reload);
    td_worker_submit(&self->spilling.worker, fill_reload, on_reload_filled);
}

static void start_reload(td_durability *self)
{
    size_t low = sixteenths(self, LOW_WATER), used = self->config.budget->used;
    self->spilling.reload = td_reload_begin(self->store, low - TD_MIN(used, low));
    if (self->spilling.reload) {
        td_worker_submit(&self->spilling.worker, read_reload, on_reload_read);
    }
}

static void start_pass(td_spilling *spilling, td_spill_goal goal, td_residence resident,
                       td_spill_pass pass)
{
    spilling->goal = goal;
    spilling->pass = pass;
    spilling->pass.left = resident.count;
}

/* When something else fills memory, a few rows are not worth writing out unless a call waits for
 * it. */
static bool memory_is_short(const td_durability *self, td_residence resident)
{
    size_t mark = self->spilling.goal == TD_FREE_MEMORY ? LOW_WATER : HIGH_WATER;
    return resident.count > 0 &&
           (self->spilling.room_wanted || (self->config.budget->used > sixteenths(self, mark) &&
                                           resident.bytes > sixteenths(self, 1) / 4));
}

static bool can_free_without_writing(td_residence resident)
{
    return resident.bytes - resident.unwritten > resident.bytes / 8;
}

/* Rows that are at rest already go first, since that takes no writing. */
static void start_freeing(td_durability *self, td_residence resident)
{
    size_t least = can_free_without_writing(resident) || self->broken
                       ? SIZE_MAX
                       : TD_MIN(resident.unwritten / resident.count / 2, WORTH_A_CHUNK);
    start_pass(&self->spilling, TD_FREE_MEMORY, resident,
               (td_spill_pass){
                   .least = least, .unused_before = INFINITY, .unloads = true, .writes_all = true});
}

static bool journal_is_long(td_durability *self, td_residence resident)
{
    td_spilling *spilling = &self->spilling;
    spilling->left_unwritten = TD_MIN(spilling->left_unwritten, resident.unwritten);
    uint64_t volume = self->making_room ? 0 : self->limit.slack / (spilling->quiet ? 16 : 4);
    return resident.unwritten - spilling->left_unwritten > TD_MAX(volume, LEAST_VOLUME);
}

/* Rows in the journal count twice against the disk's limit. */
static size_t least_worth_writing(const td_durability *self)
{
    return self->making_room ? 1 : WORTH_A_CHUNK;
}

/* A round copies only what there is room for, and the next starts once its old packs have gone. */
static void start_tidying(td_durability *self)
{
    td_spilling *spilling = &self->spilling;
    if (spilling->tidy_cursor == 0 && !spilling->lent) {
        bool thorough = td_durability_is_short_of_room(self);
        uint64_t spare = thorough ? 0 : TD_MIN(td_limit_spare(self) / 2, MOST_TIDIED);
        uint64_t room = TD_MAX(spare, td_room_pack_size(self));
        td_room_lend(self, td_tidy_start(self->store, room, thorough));
        spilling->tidy_due = spilling->lent > 0;
    } else if (spilling->tidy_cursor == 0) {
        return;
    }
    spilling->goal = spilling->tidy_due ? TD_TIDY_PACKS : spilling->goal;
}

static void end_tidying_if_done(td_durability *self)
{
    td_spilling *spilling = &self->spilling;
    if (spilling->lent && spilling->tidy_cursor == 0 && spilling->goal != TD_TIDY_PACKS &&
        td_list_empty(&td_store_disk(self->store)->unused)) {
        td_room_lend(self, 0);
    }
}

bool td_spilling_may_free_disk(td_durability *self)
{
    const td_spilling *spilling = &self->spilling;
    td_residence resident = td_store_residence(self->store);
    if (spilling->goal == TD_TIDY_PACKS || spilling->lent || spilling->tidy_due ||
        td_store_disk(self->store)->packs_changed) {
        return spilling->failures == 0 || !uv_is_active((const uv_handle_t *)&spilling->step);
    }
    return spilling->failures == 0 &&
           (spilling->batch || spilling->goal == TD_SHORTEN_JOURNAL ||
            resident.unwritten >
                TD_MIN(spilling->left_unwritten, resident.unwritten) + LEAST_VOLUME);
}

void td_spilling_retry_now(td_durability *self)
{
    if (self->spilling.failures > 0) {
        uv_timer_stop(&self->spilling.step);
    }
}

static void choose_goal(td_durability *self, td_residence resident)
{
    td_spilling *spilling = &self->spilling;
    end_tidying_if_done(self);
    /* All else needs the room that this makes. */
    if (td_durability_is_short_of_room(self) && !self->broken) {
        spilling->tidy_due |= self->making_room && td_store_disk(self->store)->packs_changed;
        if (spilling->tidy_due && spilling->goal != TD_TIDY_PACKS) {
            start_tidying(self);
        }
        if (spilling->goal == TD_TIDY_PACKS) {
            return;
        }
    }
    if (memory_is_short(self, resident)) {
        if (spilling->goal != TD_FREE_MEMORY) {
            start_freeing(self, resident);
        }
        return;
    }
    bool waits = spilling->writes_wait && resident.unwritten > 0;
    if (spilling->goal == TD_FREE_MEMORY || self->broken) {
        spilling->goal = TD_NO_GOAL;
    }
    if (self->broken || spilling->goal == TD_SHORTEN_JOURNAL) {
        return;
    }
    if (waits || journal_is_long(self, resident)) {
        bool too_many = waits && resident.unwritten >= sixteenths(self, MOST_UNWRITTEN);
        start_pass(spilling, TD_SHORTEN_JOURNAL, resident,
                   (td_spill_pass){.least = too_many ? 1 : least_worth_writing(self),
                                   .unused_before = INFINITY,
                                   .writes_all = too_many});
    } else if (spilling->goal == TD_NO_GOAL && spilling->idle_due) {
        spilling->idle_due = false;
        start_pass(spilling, TD_UNLOAD_IDLE, resident,
                   (td_spill_pass){.least = 1,
                                   .unused_before = td_unix_time() - self->config.idle_seconds,
                                   .unloads = true,
                                   .writes_all = true});
    } else if (spilling->goal == TD_NO_GOAL && spilling->tidy_due) {
        start_tidying(self);
    }
}

static void take_step(td_durability *self)
{
    td_spilling *spilling = &self->spilling;
    td_error failure;
    bool tidies = spilling->goal == TD_TIDY_PACKS;
    spilling->batch_is_void = false;
    spilling->pass.batch_size = td_room_pack_size(self);
    spilling->pass.room = TD_MAX(td_limit_left(self), 1);
    spilling->pass.lacked_room = false;
    td_code code = tidies
                       ? td_tidy_begin(self->store, &spilling->tidy_cursor,
                                       spilling->pass.batch_size, &spilling->batch, &failure)
                       : td_spill_begin(self->store, &spilling->pass, &spilling->batch, &failure);
    if (code == TD_OK && !spilling->batch && spilling->pass.lacked_room) {
        code = td_limit_fail(self, &failure);
    }
    if (tidies ? spilling->tidy_cursor == 0 : spilling->pass.left == 0) {
        spilling->tidy_due &= !tidies;
        if (spilling->goal == TD_SHORTEN_JOURNAL) {
            spilling->left_unwritten = spilling->pass.not_worth_writing;
        }
        spilling->goal = TD_NO_GOAL;
    }
    if (spilling->batch) {
        td_worker_submit(&spilling->worker, write_batch, on_written);
    } else if (code != TD_OK) {
        note_outcome(self, code, &failure);
    } else if (!self->closing) {
        uv_timer_start(&spilling->step, on_step, 1, 0);
    }
    announce_room(self);
}

static void on_tick(uv_timer_t *timer)
{
    td_durability *self = timer->data;
    td_spilling *spilling = &self->spilling;
    double now = td_monotonic_time();
    spilling->quiet = spilling->staged_at_tick == self->last_addition;
    spilling->staged_at_tick = self->last_addition;
    spilling->tidy_due |= td_store_disk(self->store)->packs_changed;
    if (now >= spilling->next_idle_pass) {
        spilling->idle_due = true;
        spilling->next_idle_pass = now + self->config.idle_seconds / 2;
    }
    td_spilling_drive(self);
    td_compacting_start_if_due(self);
}

/* Each second while things change, and then only for as long as rows are in memory. */
static void schedule_tick(td_durability *self, td_residence resident)
{
    td_spilling *spilling = &self->spilling;
    uv_timer_t *tick = &spilling->tick;
    spilling->quiet &= spilling->staged_at_tick == self->last_addition;
    bool active = uv_is_active((uv_handle_t *)tick);
    if (!spilling->quiet || (td_store_disk(self->store)->packs_changed && !spilling->tidy_due)) {
        if (!active || uv_timer_get_due_in(tick) > TICK_MS) {
            uv_timer_start(tick, on_tick, TICK_MS, 0);
        }
    } else if (!active && resident.count > 0) {
        double seconds = TD_MIN(TD_MAX(spilling->next_idle_pass - td_monotonic_time(), 0), 1e9);
        uv_timer_start(tick, on_tick, (uint64_t)(seconds * 1000) + 1, 0);
    }
}

/* A start after a kill replays all that is unwritten. */
static size_t most_unwritten(const td_durability *self)
{
    size_t most = sixteenths(self, MOST_UNWRITTEN);
    size_t lead = TD_MAX(TD_MIN(self->limit.slack, most) * SLACKS_AHEAD, LEAST_AHEAD);
    return TD_MIN(most, self->spilling.left_unwritten + lead);
}

void td_spilling_drive(td_durability *self)
{
    td_spilling *spilling = &self->spilling;
    td_residence resident = td_store_residence(self->store);
    td_store_limit_unwritten(self->store,
                             is_blocked(self) || self->closing ? SIZE_MAX : most_unwritten(self),
                             TD_MAX(self->limit.slack / LEAD_PART, LEAST_LEAD));
    if (self->closing) {
        return;
    }
    schedule_tick(self, resident);
    if (spilling->worker.busy || uv_is_active((uv_handle_t *)&spilling->step) ||
        td_removing_is_behind(self)) {
        return;
    }
    /* Rows must not leave memory for files that have gone, nor take a snapshot's room. */
    if (self->place == TD_PLACE_LOST ||
        (self->compacting.running && td_limit_left(self) < resident.unwritten)) {
        return;
    }
    choose_goal(self, resident);
    spilling->room_wanted = spilling->writes_wait = false;
    if (spilling->goal != TD_NO_GOAL) {
        take_step(self);
    } else if (td_reload_is_due(self->store)) {
        start_reload(self);
    }
}

void td_spilling_start(td_durability *self, uv_loop_t *loop)
{
    td_spilling *spilling = &self->spilling;
    uv_timer_init(loop, &spilling->step);
    uv_timer_init(loop, &spilling->tick);
    spilling->step.data = spilling->tick.data = self;
}

void td_spilling_finish(td_durability *self)
{
    td_spilling *spilling = &self->spilling;
    td_worker_wait(&spilling->worker);
    td_watching_check(self, !self->broken);
    td_residence resident = td_store_residence(self->store);
    spilling->quiet = true;
    spilling->left_unwritten = 0;
    if (journal_is_long(self, resident)) {
        start_pass(spilling, TD_SHORTEN_JOURNAL, resident,
                   (td_spill_pass){.least = WORTH_A_CHUNK, .unused_before = INFINITY});
        while (spilling->goal != TD_NO_GOAL && !is_blocked(self)) {
            take_step(self);
            td_worker_wait(&spilling->worker);
        }
    }
}

td_room_outlook td_durability_make_room(td_durability *self, td_error *cause)
{
    td_spilling *spilling = &self->spilling;
    td_residence resident = td_store_residence(self->store);
    spilling->room_wanted = resident.count > 0;
    if (self->place == TD_PLACE_LOST) {
        *cause = self->cause;
        return self->compacting.failures == 0 ? TD_ROOM_COMING : TD_ROOM_BLOCKED;
    }
    if (resident.unwritten > 0 && is_blocked(self)) {
        *cause = self->broken ? self->cause : spilling->failure;
        return can_free_without_writing(resident) ? TD_ROOM_COMING : TD_ROOM_BLOCKED;
    }
    /* A job keeps the rows that it works on, even if they have been dropped. */
    return resident.count > 0 || spilling->worker.busy || self->compacting.running
               ? TD_ROOM_COMING
               : TD_NO_ROOM_COMING;
}

void td_durability_write_out(td_durability *self)
{
    self->spilling.writes_wait = true;
}

void td_durability_wait_for_room(td_durability *self)
{
    uv_timer_stop(&self->spilling.step);
    td_durability_commit(self);
    td_worker_wait(&self->spilling.worker);
    td_worker_wait(&self->compacting.worker);
    td_worker_wait(&self->syncing.worker);
    td_worker_wait(&self->removing.worker);
    td_room_end_making(self);
}
