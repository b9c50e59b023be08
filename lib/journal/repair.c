/* Plays every sound frame, on both sides of any damage, and writes the outcome as a compaction
 * would. Until that is published the directory is as it was. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "journal/compaction.h"
#include "journal/reader.h"
#include "journal/replay.h"
#include "journal/salvage.h"

typedef struct repair {
    const td_directory *directory;
    td_listing listing;
    td_salvage salvage;
    uint64_t kept_size, lost_size;
    bool damaged;
    bool complete; /* the file that was last played had TD_FRAME_END */
} repair;

static void report_file(repair *self, td_file_id id, const char *what)
{
    self->damaged = true;
    self->salvage.report("%s/%s %s", self->directory->path, td_file_name_of(id, "").text, what);
}

static void report_loss(repair *self, td_file_id id, uint64_t start, uint64_t end)
{
    td_error note;
    td_error_set(&note, TD_ERR_IO, "has lost %" PRIu64 " bytes at offset %" PRIu64, end - start,
                 start);
    report_file(self, id, note.message);
    self->lost_size += end - start;
}

static td_code play_frames(repair *self, td_reader *reader, td_error *err)
{
    for (uint64_t offset = sizeof(td_file_header); offset < reader->size;) {
        td_frame frame;
        td_code code = td_reader_frame(reader, offset, &frame) ? TD_OK : TD_ERR_IO;
        if (code == TD_OK && frame.kind == TD_FRAME_EFFECTS) {
            code = td_player_play(&self->salvage.player, frame.body, err);
        }
        if (code == TD_ERR_LIMIT) {
            return code;
        }
        if (code == TD_OK) {
            self->kept_size += frame.end - offset;
            self->complete |= frame.kind == TD_FRAME_END;
            offset = frame.end;
        } else {
            uint64_t next = td_reader_find(reader, offset + 1, &frame);
            report_loss(self, reader->id, offset, next);
            offset = next;
        }
    }
    return td_player_settle(&self->salvage.player, err);
}

static td_code play_file(repair *self, td_reader *reader, td_error *err)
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

static td_code play_files(repair *self, td_error *err)
{
    const td_listing *listing = &self->listing;
    td_file_id expected = td_first_file(listing);
    self->complete = true;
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
    }
    if (self->complete) {
        report_file(self, expected, "is missing");
    }
    self->damaged |= self->salvage.rescued || self->salvage.dropped;
    return TD_OK;
}

/* Hard links take no room, and leave the files where they are until they are replaced. */
static td_code keep_originals(const repair *self, const char *folder_name, td_error *err)
{
    const td_directory *directory = self->directory;
    int folder = -1;
    if (mkdirat(directory->fd, folder_name, 0700) == 0) {
        folder = openat(directory->fd, folder_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    bool kept = folder >= 0;
    for (size_t i = 0; kept && i < self->listing.count; i++) {
        td_file_name name = td_file_name_of(self->listing.files[i], "");
        kept = linkat(directory->fd, name.text, folder, name.text, 0) == 0;
    }
    td_code code = kept && td_folder_sync(folder)
                       ? TD_OK
                       : td_directory_fail(directory, "keep the originals in", folder_name, err);
    if (folder >= 0) {
        close(folder);
    }
    return code;
}

static td_code renew_ids(td_store *store, td_error *err)
{
    td_arena arena = {0};
    td_change change = {.store = store, .arena = &arena, .now = td_unix_time()};
    td_code code = td_prepare_renew_ids(&change, err);
    if (code == TD_OK) {
        td_change_apply(&change);
    }
    td_arena_free(&arena);
    return code;
}

static td_code rewrite(const repair *self, td_compaction *compaction, td_error *err)
{
    td_store *store = self->salvage.store;
    td_file_name folder = td_directory_unused_name(self->directory, "damaged");
    TD_TRY(renew_ids(store, err));
    TD_TRY(td_compaction_prepare(compaction, err));
    TD_TRY(keep_originals(self, folder.text, err));
    TD_TRY(td_compaction_begin(compaction, store, err));
    while (!compaction->finished) {
        TD_TRY(td_compaction_capture(compaction, err));
        TD_TRY(td_compaction_write(compaction, err));
    }
    TD_TRY(td_outfile_mark(&compaction->journal, TD_FRAME_STOP, err));
    TD_TRY(td_outfile_sync(&compaction->journal, err));
    self->salvage.report("repaired %s: kept %zu buffers and %zu runs from %" PRIu64
                         " sound bytes; lost %" PRIu64 " bytes and %" PRIu64
                         " writes that depended on them. The original files are in %s/%s",
                         self->directory->path, td_store_entry_count(store),
                         td_store_run_count(store), self->kept_size, self->lost_size,
                         self->salvage.dropped, self->directory->path, folder.text);
    return TD_OK;
}

static td_code repair_into(repair *self, td_store *store, td_reporter report, td_error *err)
{
    TD_TRY(td_check_formats(self->directory, &self->listing, err));
    TD_TRY(td_salvage_begin(&self->salvage, store, report, err));
    td_code code = play_files(self, err);
    td_player_end(&self->salvage.player);
    TD_TRY(code);
    if (!self->damaged) {
        report("%s is sound, and was left as it is", self->directory->path);
        return TD_OK;
    }
    td_compaction compaction = {.directory = self->directory,
                                .number = self->listing.files[self->listing.count - 1].number + 1,
                                .live_size = td_store_persistent_bytes(store)};
    code = rewrite(self, &compaction, err);
    td_compaction_end(&compaction);
    return code;
}

td_code td_repair(const td_directory *directory, const td_limits *limits, td_reporter report,
                  td_error *err)
{
    repair self = {.directory = directory};
    TD_TRY(td_directory_list(directory, &self.listing, err));
    td_budget unlimited = {.limit = SIZE_MAX / 2};
    td_store_config config = {.limits = *limits, .budget = &unlimited, .persist = true};
    td_store *store = NULL;
    td_code code = self.listing.count ? td_store_open(&config, &store, err)
                                      : td_fail(err, TD_ERR_NOT_FOUND,
                                                "%s has no journal to repair", directory->path);
    if (code == TD_OK) {
        code = repair_into(&self, store, report, err);
        td_store_close(store);
    }
    td_listing_free(&self.listing);
    return code;
}
