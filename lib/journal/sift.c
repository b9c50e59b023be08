#include "journal/sift.h"

#include <inttypes.h>

#include "journal/reader.h"
#include "journal/replay.h"
#include "journal/salvage.h"

typedef struct sifting {
    const td_directory *directory;
    const td_file_list *listing;
    td_salvage *salvage;
    td_sifted *outcome;
    bool complete; /* the file that was last played had TD_FRAME_END */
} sifting;

static void report_file(sifting *self, td_file_id id, const char *what)
{
    self->salvage->has_gap = true;
    self->salvage->report("%s/%s %s", self->directory->path, td_file_name_of(id, "").text, what);
}

static void report_loss(sifting *self, td_file_id id, uint64_t start, uint64_t end)
{
    td_error note;
    td_error_set(&note, TD_ERR_IO, "has lost %" PRIu64 " bytes at offset %" PRIu64, end - start,
                 start);
    report_file(self, id, note.message);
    self->outcome->lost_size += end - start;
}

static td_code play_frames(sifting *self, td_reader *reader, td_error *err)
{
    for (uint64_t offset = sizeof(td_file_header); offset < reader->size;) {
        td_frame frame;
        td_code code = td_reader_frame(reader, offset, &frame) ? TD_OK : TD_ERR_INVALID;
        if (code == TD_OK && frame.kind == TD_FRAME_EFFECTS) {
            code = td_player_play(&self->salvage->player, frame.body, err);
        }
        if (code != TD_OK && !td_player_found_damage(code)) {
            return code;
        }
        if (code == TD_OK) {
            self->outcome->kept_size += frame.end - offset;
            self->complete |= frame.kind == TD_FRAME_END;
            offset = frame.end;
        } else {
            uint64_t next = td_reader_find(reader, offset + 1, &frame);
            report_loss(self, reader->id, offset, next);
            offset = next;
        }
    }
    return td_player_settle(&self->salvage->player, err);
}

static td_code play_file(sifting *self, td_reader *reader, td_error *err)
{
    td_error problem;
    self->complete = false;
    if (td_reader_check_header(reader, &problem) != TD_HEADER_GOOD) {
        report_file(self, reader->id, "has a damaged header");
        if (!td_reader_guess_salt(reader)) {
            report_loss(self, reader->id, 0, reader->size);
            return TD_OK;
        }
    }
    return play_frames(self, reader, err);
}

static td_code play_files(sifting *self, td_error *err)
{
    const td_file_list *listing = self->listing;
    td_file_id expected = td_first_file(listing);
    for (size_t i = 0; i < listing->count; i++) {
        td_reader reader;
        TD_TRY(td_reader_open(&reader, self->directory, listing->files[i], err));
        if (self->complete && !td_listing_has_at(listing, i, expected)) {
            report_file(self, expected, "is missing");
        } else if (!self->complete && td_reader_was_used(&reader)) {
            report_file(self, listing->files[i - 1], "has lost its end");
        }
        TD_TRY(td_reader_close(&reader, play_file(self, &reader, err), err));
        expected = td_file_after(reader.id);
        if (reader.id.kind == TD_FILE_SNAPSHOT && !self->complete) {
            report_file(self, reader.id, "has lost its end");
            self->complete = true;
        }
        TD_TRY(td_salvage_settle_folds(self->salvage, err));
    }
    if (self->complete) {
        report_file(self, expected, "is missing");
    }
    return TD_OK;
}

td_code td_sift(const td_recovery *recovery, const td_file_list *listing, td_bounded *bounded,
                td_sifted *outcome, td_error *err)
{
    td_salvage salvage;
    sifting self = {recovery->directory, listing, &salvage, outcome, true};
    *outcome = (td_sifted){0};
    TD_TRY(td_check_formats(recovery->directory, listing, err));
    TD_TRY(td_salvage_begin(&salvage, recovery->store, recovery->report, err));
    td_bounded_begin(bounded, &salvage.player, recovery->directory, listing, recovery->report);
    bounded->overflow.spares_files = true;
    td_code code = play_files(&self, err);
    if (code == TD_OK) {
        td_bounded_finish(bounded);
    }
    td_salvage_end(&salvage);
    outcome->dropped = salvage.dropped;
    outcome->damaged = salvage.has_gap || salvage.refused > 0;
    return code;
}
