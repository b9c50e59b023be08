/* Plays what is sound of the journal, drops the rows at rest that cannot be read, and writes the
 * outcome as a compaction would. Until that is published, the directory has only gained files that
 * nothing names. */
#include "journal/repair.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "journal/audit.h"
#include "journal/compaction.h"
#include "journal/sift.h"

/* -1 on failure. */
static int make_folder(int parent, const char *name)
{
    return mkdirat(parent, name, 0700) == 0 ? td_folder_open(parent, name) : -1;
}

/* All of them, since only the lost part of the journal may say which are in use, and the next start
 * removes those that the repaired one does not name. */
static bool link_rows(const td_directory *directory, int folder)
{
    int from = td_folder_open(directory->fd, TD_ROWS_FOLDER);
    if (from < 0) {
        return errno == ENOENT;
    }
    DIR *names = fdopendir(from);
    int to = names ? make_folder(folder, TD_ROWS_FOLDER) : -1;
    bool kept = to >= 0;
    for (const struct dirent *each = NULL; kept && (errno = 0, each = readdir(names));) {
        struct stat status;
        kept = fstatat(from, each->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
               (S_ISDIR(status.st_mode) || linkat(from, each->d_name, to, each->d_name, 0) == 0);
    }
    kept = kept && errno == 0 && td_folder_sync(to);
    if (to >= 0) {
        close(to);
    }
    (void)(names ? closedir(names) : close(from));
    return kept;
}

/* Hard links take no room, and leave the files where they are until they are replaced. */
static td_code keep_originals(const td_audit *audit, const char *folder_name, td_error *err)
{
    const td_directory *directory = audit->recovery.directory;
    int folder = make_folder(directory->fd, folder_name);
    bool kept = folder >= 0;
    for (size_t i = 0; kept && i < audit->listing.count; i++) {
        td_file_name name = td_file_name_of(audit->listing.files[i], "");
        kept = linkat(directory->fd, name.text, folder, name.text, 0) == 0;
    }
    td_code code = kept && link_rows(directory, folder) && td_folder_sync(folder)
                       ? td_directory_sync(directory, err)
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

static td_code rewrite(const td_audit *audit, td_compaction *compaction, const char *folder_name,
                       td_error *err)
{
    td_store *store = audit->recovery.store;
    TD_TRY(renew_ids(store, err));
    TD_TRY(td_compaction_prepare(compaction, err));
    TD_TRY(keep_originals(audit, folder_name, err));
    TD_TRY(td_compaction_begin(compaction, store, err));
    while (!compaction->finished) {
        TD_TRY(td_compaction_capture(compaction, err));
        TD_TRY(td_compaction_write(compaction, err));
    }
    TD_TRY(td_outfile_mark(&compaction->journal, TD_FRAME_STOP, err));
    return td_outfile_sync(&compaction->journal, err);
}

static td_code repair(td_audit *audit, td_error *err)
{
    const td_directory *directory = audit->recovery.directory;
    const td_store *store = audit->recovery.store;
    td_sifted journal;
    TD_TRY(td_sift(&audit->recovery, &audit->listing, &audit->bounded, &journal, err));
    TD_TRY(td_audit_rows(audit, true, err));
    if (!journal.damaged && audit->rows.lost_rows == 0) {
        audit->recovery.report("%s is sound, and was left as it is", directory->path);
        return TD_OK;
    }
    td_file_name folder = td_directory_unused_name(directory, "damaged");
    td_compaction compaction = {.directory = directory,
                                .number = audit->listing.files[audit->listing.count - 1].number + 1,
                                .live_size = td_store_persistent_bytes(store)};
    td_code code = rewrite(audit, &compaction, folder.text, err);
    td_compaction_end(&compaction);
    audit->keeps_files = true; /* even after a failure, the snapshot may be in place */
    TD_TRY(code);
    audit->recovery.report(
        "repaired %s: kept %zu buffers and %zu runs from %" PRIu64 " sound bytes; lost %" PRIu64
        " bytes and %" PRIu64 " writes that depended on them, and %" PRIu64
        " rows at rest. The original files are in %s/%s",
        directory->path, td_store_entry_count(store), td_store_run_count(store), journal.kept_size,
        journal.lost_size, journal.dropped, audit->rows.lost_rows, directory->path, folder.text);
    return TD_OK;
}

td_code td_repair(const td_directory *directory, const td_limits *limits, td_reporter report,
                  td_error *err)
{
    td_audit audit;
    TD_TRY(td_audit_begin(&audit, directory, directory->path, limits, report, "repair", err));
    td_code code = repair(&audit, err);
    td_audit_end(&audit);
    return code;
}

td_code td_repair_path(const char *path, const td_limits *limits, td_reporter report, td_error *err)
{
    td_directory directory;
    TD_TRY(td_audit_find(path, "repair", err));
    TD_TRY(td_directory_open(&directory, path, err));
    td_code code = td_repair(&directory, limits, report, err);
    td_directory_close(&directory);
    return code;
}
