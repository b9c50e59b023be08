#include "daemon/durability/backups.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "daemon/durability/state.h"
#include "daemon/log.h"

#define LOOK_MS 500

/* Snapshots and journals are kept by a descriptor, since a compaction removes them at will. They
 * come first, so they are kept briefly. */
struct td_backup {
    td_list link;
    td_durability *durability;
    uint64_t owner;
    double lease, used_at;
    const char *ending; /* why it has ended, or NULL */
    td_bytes replayed;  /* of td_backup_file */
    td_bytes rows;      /* of td_disk_file pointers */
    size_t passed;
};

static size_t replayed_count(const td_backup *backup)
{
    return backup->replayed.size / sizeof(td_backup_file);
}

size_t td_backup_file_count(const td_backup *backup)
{
    return replayed_count(backup) + backup->rows.size / sizeof(td_disk_file *);
}

static const td_backup_file *replayed_at(const td_backup *backup, size_t index)
{
    return (const td_backup_file *)backup->replayed.data + index;
}

static td_disk_file *rows_at(const td_backup *backup, size_t index)
{
    return ((td_disk_file **)backup->rows.data)[index - replayed_count(backup)];
}

void td_backup_advance(td_backup *backup, size_t index)
{
    for (; backup->passed < index; backup->passed++) {
        if (backup->passed < replayed_count(backup)) {
            close(replayed_at(backup, backup->passed)->fd);
        } else {
            td_disk_file *file = rows_at(backup, backup->passed);
            file->backups--;
            td_disk_release(td_store_disk(backup->durability->store), file);
        }
    }
}

static void let_go(td_backup *backup)
{
    td_backup_advance(backup, td_backup_file_count(backup));
    td_bytes_free(&backup->replayed);
    td_bytes_free(&backup->rows);
    backup->passed = 0;
}

static void end(td_backup *backup, const char *why)
{
    td_log("ending the backup on connection %" PRIu64 ": %s", backup->owner, why);
    backup->ending = why;
    let_go(backup);
}

static void discard(td_backup *backup)
{
    let_go(backup);
    td_list_remove(&backup->link);
    td_free(backup->rows.budget, backup, sizeof *backup);
}

static td_backup *find(td_durability *self, uint64_t owner)
{
    TD_LIST_FOREACH (link, &self->backups.open) {
        td_backup *backup = TD_OWNER(link, td_backup, link);
        if (backup->owner == owner) {
            return backup;
        }
    }
    return NULL;
}

void td_backup_close(td_durability *self, uint64_t owner)
{
    td_backup *backup = find(self, owner);
    if (backup) {
        discard(backup);
    }
}

static void end_stalled(uv_timer_t *timer)
{
    td_durability *self = timer->data;
    bool any_left = false;
    TD_LIST_FOREACH (link, &self->backups.open) {
        td_backup *backup = TD_OWNER(link, td_backup, link);
        if (!backup->ending && td_monotonic_time() - backup->used_at > backup->lease) {
            end(backup, "its client has stalled for longer than its lease");
        }
        any_left |= !backup->ending;
    }
    if (!any_left) {
        uv_timer_stop(timer);
    }
}

static bool is_needed_by_backups_alone(const td_disk_file *file)
{
    return file->references == file->backups;
}

static bool keeps_garbage(const td_backup *backup)
{
    for (size_t i = backup->passed; i < td_backup_file_count(backup); i++) {
        struct stat status;
        if (i < replayed_count(backup)
                ? fstat(replayed_at(backup, i)->fd, &status) == 0 && status.st_nlink == 0
                : is_needed_by_backups_alone(rows_at(backup, i))) {
            return true;
        }
    }
    return false;
}

void td_backups_give_way(td_durability *self)
{
    TD_LIST_FOREACH (link, &self->backups.open) {
        td_backup *backup = TD_OWNER(link, td_backup, link);
        if (keeps_garbage(backup)) {
            end(backup, "writers need the room of files that only it kept; free some of the "
                        "daemon's disk, or raise --max-disk");
            self->made_room = false;
        }
    }
}

static td_code keep_replayed(td_backup *backup, td_file_id id, td_error *err)
{
    const td_directory *directory = &backup->durability->directory;
    td_backup_file file = {0};
    struct stat status;
    snprintf(file.name, sizeof file.name, "%.31s", td_file_name_of(id, "").text);
    if (!td_bytes_reserve(&backup->replayed, sizeof file)) {
        return td_fail_memory(err);
    }
    file.fd = openat(directory->fd, file.name, O_RDONLY | O_CLOEXEC);
    if (file.fd < 0) {
        return td_directory_fail(directory, "open", file.name, err);
    }
    td_code code =
        fstat(file.fd, &status) == 0 ? TD_OK : td_directory_fail(directory, "read", file.name, err);
    file.size = code == TD_OK ? (uint64_t)status.st_size : 0;
    td_bytes_append(&backup->replayed, &file, sizeof file);
    return code;
}

/* A compaction may have made the next journal already, which does not count yet. */
static td_code keep_all_replayed(td_backup *backup, td_error *err)
{
    td_durability *self = backup->durability;
    td_file_list listing;
    TD_TRY(td_directory_list(&self->directory, &listing, err));
    td_code code = TD_OK;
    for (size_t i = 0; code == TD_OK && i < listing.count; i++) {
        if (listing.files[i].number <= self->journal.id.number) {
            code = keep_replayed(backup, listing.files[i], err);
        }
    }
    td_file_list_free(&listing);
    return code;
}

static td_code keep_rows(td_backup *backup, td_error *err)
{
    td_disk *disk = td_store_disk(backup->durability->store);
    TD_LIST_FOREACH (link, &disk->files) {
        td_disk_file *file = TD_OWNER(link, td_disk_file, list_link);
        if (is_needed_by_backups_alone(file)) {
            continue;
        }
        if (!td_bytes_append(&backup->rows, &file, sizeof(td_disk_file *))) {
            return td_fail_memory(err);
        }
        file->references++;
        file->backups++;
    }
    return TD_OK;
}

static td_code keep_files(td_backup *backup, td_error *err)
{
    /* A compaction's thread may remove what was listed, but only once before the loop turns. */
    if (keep_all_replayed(backup, err) != TD_OK) {
        let_go(backup);
        TD_TRY(keep_all_replayed(backup, err));
    }
    return keep_rows(backup, err);
}

/* It is remembered, for a directory that is removed and written again. */
static td_code mark_lineage(td_durability *self, td_error *err)
{
    td_lineage *lineage = &self->backups.lineage;
    if (!td_lineage_find(self->directory.fd, lineage)) {
        return td_directory_fail(&self->directory, "list", "", err);
    }
    if (!lineage->name[0]) {
        *lineage = td_lineage_new();
    }
    return td_folder_mark(self->directory.fd, lineage->name)
               ? TD_OK
               : td_directory_fail(&self->directory, "create", lineage->name, err);
}

td_code td_backup_open(td_durability *self, uint64_t owner, double lease, td_budget *budget,
                       td_backup **backup, td_error *err)
{
    td_backup_close(self, owner);
    td_durability_write(self);
    if (self->broken || !td_watching_check(self, true)) {
        *err = self->cause;
        return td_error_prefix(err, "no backup can be taken until all data is in a new file");
    }
    TD_TRY(mark_lineage(self, err));
    td_backup *made = td_alloc(budget, sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    *made = (td_backup){.durability = self,
                        .owner = owner,
                        .lease = lease,
                        .used_at = td_monotonic_time(),
                        .replayed.budget = budget,
                        .rows.budget = budget};
    td_list_push(&self->backups.open, &made->link);
    if (keep_files(made, err) != TD_OK) {
        discard(made);
        return err->code;
    }
    if (!uv_is_active((uv_handle_t *)&self->backups.timer)) {
        uv_timer_start(&self->backups.timer, end_stalled, LOOK_MS, LOOK_MS);
    }
    *backup = made;
    return TD_OK;
}

td_code td_backup_use(td_durability *self, uint64_t owner, td_backup **backup, td_error *err)
{
    td_backup *found = find(self, owner);
    if (!found) {
        return td_fail(err, TD_ERR_NOT_FOUND,
                       "this connection has no backup open; one ends with its connection");
    }
    if (found->ending) {
        return td_fail(err, TD_ERR_NOT_FOUND, "the daemon ended the backup: %s", found->ending);
    }
    found->used_at = td_monotonic_time();
    *backup = found;
    return TD_OK;
}

const char *td_backup_lineage(const td_backup *backup)
{
    return backup->durability->backups.lineage.name;
}

td_code td_backup_describe(const td_backup *backup, int64_t index, td_backup_file *file,
                           td_error *err)
{
    size_t count = td_backup_file_count(backup), at = (size_t)index;
    if (index < 0 || at < backup->passed || at >= count) {
        return td_fail(err, TD_ERR_RANGE,
                       "a backup's files are read in order: expected one from %zu to %zu, got "
                       "%" PRId64,
                       backup->passed, count - 1, index);
    }
    if (at < replayed_count(backup)) {
        *file = *replayed_at(backup, at);
        return TD_OK;
    }
    const td_disk_file *rows = rows_at(backup, at);
    *file = (td_backup_file){.size = td_file_is_pack(rows->id) ? rows->size : rows->end,
                             .blocks = rows->blocks,
                             .id = rows->id,
                             .fd = -1};
    memcpy(file->name, td_disk_name_of(rows->id).text, sizeof(td_disk_name));
    return TD_OK;
}

void td_backups_start(td_durability *self, uv_loop_t *loop)
{
    td_list_init(&self->backups.open);
    uv_timer_init(loop, &self->backups.timer);
    self->backups.timer.data = self;
}

void td_backups_stop(td_durability *self)
{
    TD_LIST_FOREACH (link, &self->backups.open) {
        discard(TD_OWNER(link, td_backup, link));
    }
}

bool td_directory_is_backup(const td_durability *self)
{
    return td_folder_has(self->directory.fd, TD_BACKUP_MARK);
}

td_code td_directory_unmark_backup(td_durability *self, td_error *err)
{
    if (unlinkat(self->directory.fd, TD_BACKUP_MARK, 0) != 0 && errno != ENOENT) {
        return td_directory_fail(&self->directory, "remove", TD_BACKUP_MARK, err);
    }
    return td_directory_sync(&self->directory, err);
}
