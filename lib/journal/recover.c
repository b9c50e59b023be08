/* The part of recovery that writes. A crash may come between any two steps, so each leaves files
 * from which the next start draws the same conclusions. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/backup_dir.h"
#include "base/clock.h"
#include "journal/reader.h"
#include "journal/replay.h"
#include "journal/upgrade.h"

/* Longer than the frame that renews the ids, so that no part of that passes for the file's end. */
#define STUB_SIZE (2 * sizeof(td_frame_header))

static td_file_name name_for_torn(const td_directory *directory, td_file_id id)
{
    return td_directory_unused_name(directory, td_file_name_of(id, ".torn").text);
}

static td_code copy_tail(const td_recovery *recovery, const td_reader *reader, uint64_t offset,
                         td_error *err)
{
    const td_directory *directory = recovery->directory;
    if (offset == reader->size) {
        return TD_OK;
    }
    td_file_name name = name_for_torn(directory, reader->id);
    int fd = openat(directory->fd, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        return td_directory_fail(directory, "create", name.text, err);
    }
    struct iovec tail = {(char *)reader->data + offset, reader->size - offset};
    td_code code = TD_OK;
    if (td_write_pieces(fd, &tail, 1, 0) && fdatasync(fd) == 0) {
        recovery->report("kept the %" PRIu64 " bytes of the torn tail in %s/%s",
                         reader->size - offset, directory->path, name.text);
    } else {
        code = td_directory_fail(directory, "set a torn tail aside in", name.text, err);
        unlinkat(directory->fd, name.text, 0);
    }
    close(fd);
    return code;
}

/* With `size` -1 it only syncs. */
static td_code cut_and_sync(const td_directory *directory, td_file_id id, off_t size, td_error *err)
{
    td_file_name name = td_file_name_of(id, "");
    int fd = openat(directory->fd, name.text, O_WRONLY | O_CLOEXEC);
    if (fd < 0) {
        return td_directory_fail(directory, "open", name.text, err);
    }
    bool done = (size < 0 || ftruncate(fd, size) == 0) && fdatasync(fd) == 0;
    td_code code = done ? TD_OK : td_directory_fail(directory, "sync", name.text, err);
    close(fd);
    return code;
}

/* A stub of zeros stays until the frame that renews the ids overwrites it. What the tail held
 * might, once cut, pass for an interrupted write, which renews none. */
static td_code leave_stub(const td_directory *directory, td_file_id id, uint64_t offset,
                          td_error *err)
{
    if (offset == 0) { /* a header that is cut short is torn anyway */
        return cut_and_sync(directory, id, 1, err);
    }
    int fd = openat(directory->fd, td_file_name_of(id, "").text, O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        char zeros[STUB_SIZE] = {0};
        td_write_pieces(fd, &(struct iovec){zeros, sizeof zeros}, 1, offset);
        close(fd);
    }
    return cut_and_sync(directory, id, (off_t)(offset + STUB_SIZE), err);
}

static td_code keep_tail(const td_recovery *recovery, const td_reader *reader, uint64_t offset,
                         td_error *err)
{
    td_code code = copy_tail(recovery, reader, offset, err);
    if (code != TD_OK && td_error_is_full_disk(err)) {
        /* Cutting a file to its own size gives back its reserve. */
        TD_TRY(cut_and_sync(recovery->directory, reader->id, (off_t)reader->size, err));
        code = copy_tail(recovery, reader, offset, err);
    }
    /* A daemon that does not start cannot be asked to make room. */
    if (code != TD_OK && td_error_is_full_disk(err)) {
        recovery->report("the disk has no room for a copy of the torn tail");
        return TD_OK;
    }
    return code;
}

static td_code cut_tail(const td_recovery *recovery, td_file_id id, uint64_t offset, td_error *err)
{
    const td_directory *directory = recovery->directory;
    recovery->report("%s/%s has a torn tail at offset %" PRIu64
                     ": writes from there on were never known to be synced, and are dropped",
                     directory->path, td_file_name_of(id, "").text, offset);
    td_reader reader;
    TD_TRY(td_reader_open(&reader, directory, id, err));
    TD_TRY(td_reader_close(&reader, keep_tail(recovery, &reader, offset, err), err));
    return leave_stub(directory, id, offset, err);
}

static td_code drop_later_file(const td_recovery *recovery, td_file_id id, td_error *err)
{
    const td_directory *directory = recovery->directory;
    td_file_name name = td_file_name_of(id, ""), torn = name_for_torn(directory, id);
    td_reader reader;
    TD_TRY(td_reader_open(&reader, directory, id, err));
    TD_TRY(td_reader_close(&reader, TD_OK, err));
    bool used = td_reader_was_used(&reader);
    if ((used ? renameat(directory->fd, name.text, directory->fd, torn.text)
              : unlinkat(directory->fd, name.text, 0)) != 0) {
        return td_directory_fail(directory, "remove", name.text, err);
    }
    if (used) {
        recovery->report("kept more of the torn tail in %s/%s", directory->path, torn.text);
    }
    return TD_OK;
}

/* The last daemon may have left anything unsynced, and our frames will say that it is synced. */
static td_code tidy(const td_recovery *recovery, const td_file_list *listing,
                    const td_replay_outcome *outcome, td_error *err)
{
    const td_directory *directory = recovery->directory;
    for (size_t i = 0; i < outcome->index; i++) {
        if (listing->files[i].kind == TD_FILE_JOURNAL) {
            TD_TRY(cut_and_sync(directory, listing->files[i], -1, err));
        }
    }
    if (outcome->torn) {
        TD_TRY(cut_tail(recovery, listing->files[outcome->index], outcome->offset, err));
    } else if (outcome->interrupted) {
        TD_TRY(
            cut_and_sync(directory, listing->files[outcome->index], (off_t)outcome->offset, err));
    }
    for (size_t i = outcome->index + 1; i < listing->count; i++) {
        TD_TRY(drop_later_file(recovery, listing->files[i], err));
    }
    TD_TRY(td_directory_sync(directory, err));
    td_directory_prune(directory, listing->files[0].number);
    return TD_OK;
}

static td_code create_journal(const td_recovery *recovery, td_file_id id, td_outfile *journal,
                              td_error *err)
{
    TD_TRY(td_outfile_create(journal, recovery->directory, id, recovery->budget, err));
    return td_outfile_publish(journal, err);
}

/* A failure to write is left for the caller to find in the journal. */
static td_code renew_ids(const td_recovery *recovery, td_outfile *journal, td_error *err)
{
    td_arena arena = {0};
    td_change change = {.store = recovery->store, .arena = &arena, .now = td_unix_time()};
    td_code code = td_prepare_renew_ids(&change, err);
    if (code == TD_OK) {
        td_error ignored;
        for (const td_effect *effect = change.first; effect; effect = effect->next) {
            td_outfile_add(journal, effect, &ignored);
        }
        td_change_apply(&change);
    }
    td_arena_free(&arena);
    return code;
}

/* It is synced before any write is taken, or a power cut could leave the last clean stop as the
 * last frame, and hide the loss. */
static void mark_start(td_outfile *journal)
{
    td_error ignored;
    td_outfile_mark(journal, TD_FRAME_START, &ignored);
    td_outfile_sync(journal, &ignored);
    td_outfile_mark(journal, TD_FRAME_SYNCED, &ignored);
    td_outfile_keep(journal, TD_DISK_RESERVE);
}

/* NULL if they stay. */
static const char *why_ids_change(const td_directory *directory, const td_replay_outcome *outcome)
{
    if (td_folder_has(directory->fd, TD_BACKUP_MARK)) {
        return "this is a backup, which may lack later rows";
    }
    if (outcome->torn) {
        return "rows may have been lost";
    }
    return outcome->vouched_for ? NULL : "the machine may have gone down with rows unsynced";
}

static td_code start_empty(const td_recovery *recovery, td_outfile *journal, td_error *err)
{
    if (td_folder_has(recovery->directory->fd, TD_BACKUP_MARK)) {
        return td_fail(err, TD_ERR_IO, "%s holds no data: the first backup into it did not finish",
                       recovery->directory->path);
    }
    return create_journal(recovery, (td_file_id){TD_FILE_JOURNAL, 1}, journal, err);
}

static td_code reopen(const td_recovery *recovery, const td_file_list *listing, td_bounded *bounded,
                      td_outfile *journal, uint64_t *earlier_size, td_error *err)
{
    td_replay_outcome outcome;
    TD_TRY(td_upgrade_clear_remains(recovery, listing, err));
    TD_TRY(td_replay_files(recovery, listing, bounded, &outcome, err));
    TD_TRY(tidy(recovery, listing, &outcome, err));
    td_file_id id = listing->files[outcome.index];
    TD_TRY(outcome.offset ? td_outfile_resume(journal, recovery->directory, id, outcome.salt,
                                              outcome.offset, recovery->budget, err)
                          : create_journal(recovery, id, journal, err));
    *earlier_size = outcome.earlier_size;
    const char *doubt = why_ids_change(recovery->directory, &outcome);
    if (doubt) {
        recovery->report("%s, so every buffer gets a new id", doubt);
        TD_TRY(renew_ids(recovery, journal, err));
    }
    bool is_old = outcome.offset && outcome.format < TD_FORMAT;
    if (is_old) {
        recovery->report("upgrading %s from format %" PRIu32
                         " to format %d, which an older tensord cannot open",
                         recovery->directory->path, outcome.format, TD_FORMAT);
    }
    if (is_old || bounded->overflow.spilled) {
        mark_start(journal);
        (bounded->overflow.spilled ? td_upgrade_by_snapshot : td_upgrade_by_link)(recovery, journal,
                                                                                  earlier_size);
    }
    return TD_OK;
}

td_code td_recover(const td_recovery *recovery, td_outfile *journal, uint64_t *earlier_size,
                   td_error *err)
{
    td_file_list listing;
    td_bounded bounded = {0};
    *journal = (td_outfile){0};
    *earlier_size = 0;
    TD_TRY(td_directory_list(recovery->directory, &listing, err));
    td_code code = listing.count ? reopen(recovery, &listing, &bounded, journal, earlier_size, err)
                                 : start_empty(recovery, journal, err);
    td_bounded_end(&bounded, code == TD_OK);
    td_file_list_free(&listing);
    if (code == TD_OK) {
        mark_start(journal);
    } else {
        td_outfile_close(journal);
    }
    return code;
}
