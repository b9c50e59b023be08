#include "journal/replay.h"

#include <inttypes.h>

#include "base/clock.h"
#include "journal/reader.h"

#define LEAST_PAGE 4096

#define PROGRESS_STEP (16 * TD_MIB)
#define PROGRESS_SECONDS 5

typedef struct replay {
    const td_recovery *recovery;
    const td_file_list *listing;
    td_replay_outcome *outcome;
    td_player player;
    double reported_at;
    bool complete; /* the file that was last played ended with TD_FRAME_END */
} replay;

static td_code refuse(const replay *self, td_file_id id, const char *what, td_error *err)
{
    const char *path = self->recovery->directory->path;
    return td_fail(err, TD_ERR_IO,
                   "%s/%s %s. Nothing was changed. To save all that can be read, run: "
                   "tensord --repair --data-dir %s",
                   path, td_file_name_of(id, "").text, what, path);
}

/* Of the place where the sound frames end. */
static td_code refuse_damage(const replay *self, const char *problem, td_error *err)
{
    td_error_set(err, TD_ERR_IO, "is damaged at offset %" PRIu64 ": %s", self->outcome->offset,
                 problem);
    return refuse(self, self->listing->files[self->outcome->index], err->message, err);
}

/* Whether a frame from `offset` on says that the file was synced past `point`. */
static bool was_synced_past(td_reader *reader, uint64_t offset, uint64_t point)
{
    td_frame frame;
    for (; td_reader_find(reader, offset, &frame) < reader->size; offset = frame.end) {
        if (frame.synced > point) {
            return true;
        }
    }
    return false;
}

static td_code blame_effect(replay *self, td_code code, td_error *err)
{
    if (code == TD_ERR_IO) {
        td_file_name name = td_file_name_of(self->listing->files[self->outcome->index], "");
        return td_error_prefix(err, "cannot read %s/%s", self->recovery->directory->path,
                               name.text);
    }
    return td_player_found_damage(code) ? refuse_damage(self, err->message, err) : code;
}

static void show_progress(replay *self, const td_reader *reader)
{
    const td_recovery *recovery = self->recovery;
    double now = td_monotonic_time();
    if (now - self->reported_at >= PROGRESS_SECONDS) {
        self->reported_at = now;
        recovery->report("read %" PRIu64 " of the %" PRIu64 " MiB of %s/%s",
                         self->outcome->offset / TD_MIB, reader->size / TD_MIB,
                         recovery->directory->path, td_file_name_of(reader->id, "").text);
    }
    if (recovery->on_replay) {
        recovery->on_replay(recovery->context);
    }
}

static td_code play_frames(replay *self, td_reader *reader, td_error *err)
{
    const td_recovery *recovery = self->recovery;
    td_replay_outcome *outcome = self->outcome;
    td_frame frame;
    outcome->salt = reader->salt;
    outcome->format = reader->format;
    outcome->offset = sizeof(td_file_header);
    while (!self->complete && td_reader_frame(reader, outcome->offset, &frame)) {
        if (frame.kind == TD_FRAME_EFFECTS) {
            TD_TRY(blame_effect(self, td_player_play(&self->player, frame.body, err), err));
        } else if (frame.kind == TD_FRAME_START) {
            outcome->vouched_for =
                frame.body.size && td_str_is(frame.body, recovery->directory->boot_id);
        } else if (frame.kind == TD_FRAME_STOP) {
            outcome->vouched_for = true;
        }
        self->complete = frame.kind == TD_FRAME_END;
        if (frame.end / PROGRESS_STEP != outcome->offset / PROGRESS_STEP) {
            show_progress(self, reader);
        }
        outcome->offset = frame.end;
    }
    return blame_effect(self, td_player_settle(&self->player, err), err);
}

static td_code play_file(replay *self, td_reader *reader, td_error *err)
{
    td_replay_outcome *outcome = self->outcome;
    bool is_snapshot = reader->id.kind == TD_FILE_SNAPSHOT;
    td_error problem;
    outcome->offset = 0;
    outcome->vouched_for = self->complete = false;
    td_header_state header = td_reader_check_header(reader, &problem);
    if (header == TD_HEADER_CUT && !is_snapshot) {
        outcome->torn = true;
        return TD_OK;
    }
    if (header != TD_HEADER_GOOD) {
        return refuse_damage(self, problem.message, err);
    }
    TD_TRY(play_frames(self, reader, err));
    outcome->torn = outcome->offset < reader->size;
    if (self->complete) {
        outcome->earlier_size += reader->size;
        return outcome->torn ? refuse_damage(self, "there are bytes past its end", err) : TD_OK;
    }
    if (is_snapshot || was_synced_past(reader, outcome->offset, outcome->offset)) {
        return refuse_damage(self, "a frame that was synced is cut short or fails its checksum",
                             err);
    }
    /* While the machine stays up, no write that returned is lost. And until one returns, no
     * response leaves that could show its rows, not even to a reader. A kill stops a write between
     * two pages, so a file that ends anywhere else was cut by something that may have taken more.
     */
    if (outcome->vouched_for && reader->size % LEAST_PAGE == 0 &&
        td_reader_ends_within_frame(reader, outcome->offset)) {
        outcome->interrupted = true;
        outcome->torn = false;
    }
    return TD_OK;
}

/* A journal that nothing links to is harmless if it was never used, and otherwise part of the torn
 * tail, unless it shows that the files before it were synced. */
static td_code judge_later_file(replay *self, td_reader *reader, td_error *err)
{
    td_error problem;
    if (!td_reader_was_used(reader)) {
        return TD_OK;
    }
    self->outcome->torn = true;
    if (td_reader_check_header(reader, &problem) != TD_HEADER_GOOD ||
        was_synced_past(reader, sizeof(td_file_header), 0)) {
        return refuse_damage(self, "its frames stop here, but a later journal carries on", err);
    }
    return TD_OK;
}

static td_code visit(replay *self, size_t index,
                     td_code (*read)(replay *self, td_reader *reader, td_error *err), td_error *err)
{
    td_reader reader;
    TD_TRY(td_reader_open(&reader, self->recovery->directory, self->listing->files[index], err));
    return td_reader_close(&reader, read(self, &reader, err), err);
}

static td_code play_files(replay *self, td_error *err)
{
    const td_file_list *listing = self->listing;
    td_file_id expected = td_first_file(listing);
    size_t index = 0;
    do {
        if (!td_listing_has_at(listing, index, expected)) {
            return refuse(self, expected, "is missing", err);
        }
        self->outcome->index = index;
        TD_TRY(visit(self, index++, play_file, err));
        expected = td_file_after(expected);
    } while (self->complete);
    while (index < listing->count) {
        TD_TRY(visit(self, index++, judge_later_file, err));
    }
    return TD_OK;
}

td_code td_replay_files(const td_recovery *recovery, const td_file_list *listing,
                        td_bounded *bounded, td_replay_outcome *outcome, td_error *err)
{
    replay self = {.recovery = recovery,
                   .listing = listing,
                   .outcome = outcome,
                   .reported_at = td_monotonic_time()};
    *outcome = (td_replay_outcome){0};
    TD_TRY(td_check_formats(recovery->directory, listing, err));
    TD_TRY(td_player_begin(&self.player, recovery->store, err));
    if (bounded) {
        td_bounded_begin(bounded, &self.player, recovery->directory, listing, recovery->report);
    }
    td_code code = play_files(&self, err);
    if (code == TD_OK && bounded) {
        td_bounded_finish(bounded);
    }
    td_player_end(&self.player);
    return code;
}
