/* The journal is judged by the replay of a start, so a check passes just what a daemon would open.
 * If that fails, a second pass goes on past the damage, as a repair would. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/backup_dir.h"
#include "base/system.h"
#include "journal/audit.h"
#include "journal/reader.h"
#include "journal/repair.h"
#include "journal/replay.h"
#include "journal/sift.h"

static td_code sum_up(td_audit *audit, bool journal_is_sound, td_error *err)
{
    const char *path = audit->recovery.directory->path;
    const td_inspection *rows = &audit->rows;
    TD_TRY(td_audit_rows(audit, false, err));
    if (journal_is_sound && rows->lost_rows == 0) {
        audit->recovery.report("%s is sound: %zu buffers, %zu runs and %" PRIu64 " rows at rest",
                               path, td_store_entry_count(audit->recovery.store),
                               td_store_run_count(audit->recovery.store), rows->rows);
        return TD_OK;
    }
    return td_fail(err, TD_ERR_IO,
                   "%s is damaged: the journal is %s, and %" PRIu64 " of %" PRIu64
                   " rows at rest, in %zu buffers, cannot be read. Restore a backup, or run "
                   "tensord --repair",
                   path, journal_is_sound ? "sound" : "not sound", rows->lost_rows, rows->rows,
                   rows->damaged_entries);
}

static td_code check_as_a_start(td_audit *audit, bool *starts, td_error *err)
{
    td_replay_outcome outcome;
    td_code code =
        td_replay_files(&audit->recovery, &audit->listing, &audit->bounded, &outcome, err);
    *starts = code != TD_ERR_IO;
    TD_TRY(code);
    if (outcome.torn) {
        audit->recovery.report(
            "%s/%s has a torn tail at offset %" PRIu64 ", which the next start cuts off",
            audit->recovery.directory->path,
            td_file_name_of(audit->listing.files[outcome.index], "").text, outcome.offset);
    }
    return sum_up(audit, true, err);
}

static td_code check_past_damage(td_audit *audit, td_error *err)
{
    td_error refusal = *err;
    td_sifted sifted;
    TD_TRY(td_sift(&audit->recovery, &audit->listing, &audit->bounded, &sifted, err));
    if (!sifted.damaged) {
        audit->recovery.report("%s", refusal.message);
    }
    return sum_up(audit, false, err);
}

static td_code check(const td_directory *directory, const char *data_dir, const td_limits *limits,
                     td_reporter report, td_error *err)
{
    td_audit audit;
    bool starts = false;
    TD_TRY(td_audit_begin(&audit, directory, data_dir, limits, report, "check", err));
    td_code code = check_as_a_start(&audit, &starts, err);
    td_audit_end(&audit);
    if (!starts) {
        TD_TRY(td_audit_begin(&audit, directory, data_dir, limits, report, "check", err));
        code = check_past_damage(&audit, err);
        td_audit_end(&audit);
    }
    return code;
}

static bool may_have_files_of_rows(const td_directory *directory)
{
    char path[PATH_MAX + sizeof TD_ROWS_FOLDER];
    snprintf(path, sizeof path, "%s/" TD_ROWS_FOLDER, directory->path);
    DIR *names = opendir(path);
    if (!names) {
        return errno != ENOENT;
    }
    const struct dirent *each = readdir(names);
    while (each && each->d_name[0] == '.') {
        each = readdir(names);
    }
    bool any = each != NULL;
    closedir(names);
    return any;
}

/* An upgrade that was interrupted leaves files of rows that nothing names. */
static bool may_have_rows_at_rest(const td_directory *directory)
{
    td_file_list listing;
    td_reader reader;
    td_error ignored;
    bool may = may_have_files_of_rows(directory);
    if (may && td_directory_list(directory, &listing, &ignored) == TD_OK) {
        if (listing.count && td_reader_open(&reader, directory, listing.files[listing.count - 1],
                                            &ignored) == TD_OK) {
            may = td_reader_check_header(&reader, &ignored) != TD_HEADER_GOOD ||
                  reader.format != TD_FIRST_FORMAT;
            td_reader_close(&reader, TD_OK, &ignored);
        }
        td_file_list_free(&listing);
    }
    return may;
}

/* The replay must spill nothing into the directory. Where rows rest already, it needs no more
 * memory than their writer had. Where none do, it can spill somewhere else. */
static td_code check_within_memory(const td_directory *directory, td_limits limits,
                                   td_reporter report, td_error *err)
{
    char folder[PATH_MAX], rows[PATH_MAX + sizeof TD_ROWS_FOLDER];
    const char *parent = td_getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/tensord-check-XXXXXX", parent ? parent : "/var/tmp");
    if (may_have_rows_at_rest(directory) || !mkdtemp(folder)) {
        limits.max_memory = SIZE_MAX / 2;
        return check(directory, directory->path, &limits, report, err);
    }
    td_code code = check(directory, folder, &limits, report, err);
    snprintf(rows, sizeof rows, "%s/" TD_ROWS_FOLDER, folder);
    rmdir(rows);
    rmdir(folder);
    return code;
}

td_code td_check_path(const char *path, const td_limits *limits, td_reporter report, td_error *err)
{
    td_directory directory;
    TD_TRY(td_audit_find(path, "check", err));
    TD_TRY(td_directory_open_unlocked(&directory, path, err));
    /* A backup may have no lock, or be read-only. */
    td_code code = faccessat(directory.fd, TD_LOCK_NAME, W_OK, 0) == 0
                       ? td_dir_lock_take(&directory.lock, directory.fd, path, err)
                       : TD_OK;
    if (code == TD_OK) {
        code = directory.lock.fd >= 0 ? td_backup_settle(directory.fd, path, err)
                                      : td_backup_check_settled(directory.fd, path, err);
    }
    if (code == TD_OK) {
        code = check_within_memory(&directory, *limits, report, err);
    }
    td_directory_close(&directory);
    return code;
}
