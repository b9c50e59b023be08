#include "client/backup_target.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/backup_dir.h"
#include "base/files.h"

#define DRAFT "draft"

void td_target_blame(td_target *target, const char *verb, const char *name, td_error *err)
{
    target->is_full = errno == ENOSPC || errno == EDQUOT;
    td_error_set(err, TD_ERR_IO, "cannot %s %s%s%s: %s", verb, name, *name ? " in " : "",
                 target->path, strerror(errno));
    if (target->is_full) {
        td_error_append(err, ". That disk needs room for what is new, beside the last backup");
    }
}

typedef struct survey {
    char stranger[NAME_MAX + 1]; /* a name that an unused directory would not have */
    bool has_data;
} survey;

static bool note_name(int folder, const char *name, void *context)
{
    (void)folder;
    survey *found = context;
    found->has_data |= td_data_is_replayed(td_data_kind_of(name));
    if (strcmp(name, TD_LOCK_NAME) != 0 && strcmp(name, "lost+found") != 0) {
        snprintf(found->stranger, sizeof found->stranger, "%s", name);
    }
    return true;
}

static td_code check_contents(td_target *target, const char *lineage, td_error *err)
{
    survey found = {0};
    td_lineage theirs = {0};
    if (!td_folder_walk(target->top, note_name, &found) || !td_lineage_find(target->top, &theirs)) {
        return td_target_fail(target, "list", "", err);
    }
    bool is_backup = td_folder_has(target->top, TD_BACKUP_MARK);
    if (is_backup && theirs.name[0] && strcmp(theirs.name, lineage) != 0) {
        td_error_set(err, TD_ERR_EXISTS, "%s holds a backup of other data than this daemon's",
                     target->path);
    } else if (!is_backup && found.has_data) {
        td_error_set(err, TD_ERR_EXISTS,
                     "%s is a data directory that a daemon has written to, and not a backup",
                     target->path);
    } else if (!is_backup && found.stranger[0]) {
        td_error_set(err, TD_ERR_EXISTS,
                     "%s is not a backup, and holds other files, such as \"%s\"", target->path,
                     found.stranger);
    } else {
        return TD_OK;
    }
    return td_error_append(err, ". Nothing was changed; name a new or empty directory");
}

/* A directory that is refused must not be left with a lock's file. */
static td_code lock(td_target *target, const char *lineage, td_error *err)
{
    if (!td_folder_has(target->top, TD_LOCK_NAME)) {
        TD_TRY(check_contents(target, lineage, err));
    }
    TD_TRY(td_dir_lock_take(&target->lock, target->top, target->path, err));
    return check_contents(target, lineage, err);
}

static td_code open_folder(td_target *target, const char *name, int *fd, td_error *err)
{
    bool is_there =
        mkdirat(target->top, name, 0700) == 0 ? td_folder_sync(target->top) : errno == EEXIST;
    *fd = is_there ? td_folder_open(target->top, name) : -1;
    return *fd >= 0 ? TD_OK : td_target_fail(target, "make", name, err);
}

td_code td_target_open(td_target *target, const char *path, const char *lineage, td_error *err)
{
    *target = (td_target){.top = -1, .rows = -1, .incoming = -1, .lock = TD_NO_LOCK};
    size_t size = strlen(path);
    if (size == 0 || size >= sizeof target->path) {
        return td_fail(err, TD_ERR_INVALID, "expected a directory's path of 1 to %d bytes, got %zu",
                       PATH_MAX - 1, size);
    }
    memcpy(target->path, path, size + 1);
    if (!td_folder_make_with_parents(target->path) ||
        (target->top = td_folder_open(AT_FDCWD, path)) < 0) {
        return td_target_fail(target, "make the directory", "", err);
    }
    TD_TRY(lock(target, lineage, err));
    if (!td_folder_mark(target->top, TD_BACKUP_MARK) || !td_folder_mark(target->top, lineage)) {
        return td_target_fail(target, "write to", "", err);
    }
    TD_TRY(open_folder(target, TD_ROWS_FOLDER, &target->rows, err));
    TD_TRY(td_backup_settle(target->top, path, err));
    return open_folder(target, TD_INCOMING_FOLDER, &target->incoming, err);
}

typedef struct name_set {
    const char **names;
    size_t count;
} name_set;

static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool remove_unless_named(int folder, const char *name, void *context)
{
    const name_set *kept = context;
    return (td_data_kind_of(name) == TD_NOT_DATA && strcmp(name, DRAFT) != 0) ||
           bsearch((const void *)&name, (const void *)kept->names, kept->count, sizeof name,
                   by_text) ||
           unlinkat(folder, name, 0) == 0;
}

static bool keep_only(int folder, const td_listed_file *files, size_t count)
{
    name_set kept = {(const char **)calloc(count + 1, sizeof(char *)), count};
    if (!kept.names) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        kept.names[i] = files[i].name;
    }
    qsort((void *)kept.names, count, sizeof(char *), by_text);
    bool done = td_folder_walk(folder, remove_unless_named, &kept);
    free((void *)kept.names);
    return done;
}

/* What has come is kept for the next try, unless it has filled the disk. */
void td_target_close(td_target *target)
{
    if (target->is_full && target->incoming >= 0 &&
        !td_folder_has(target->incoming, TD_INCOMING_LIST)) {
        keep_only(target->incoming, NULL, 0);
    }
    td_dir_lock_release(&target->lock);
    int folders[] = {target->top, target->rows, target->incoming};
    for (size_t i = 0; i < TD_COUNT(folders); i++) {
        if (folders[i] >= 0) {
            close(folders[i]);
        }
    }
}

td_code td_target_expect(td_target *target, const td_listed_file *files, size_t count,
                         td_error *err)
{
    return keep_only(target->incoming, files, count)
               ? TD_OK
               : td_target_fail(target, "clear", TD_INCOMING_FOLDER, err);
}

td_code td_target_find(td_target *target, const td_listed_file *file, int *fd, td_error *err)
{
    int flags = (file->kind == TD_COLUMN_DATA ? O_RDWR : O_RDONLY) | O_CLOEXEC;
    *fd = openat(target->incoming, file->name, flags);
    if (*fd < 0 && errno == ENOENT) {
        *fd =
            openat(td_data_is_replayed(file->kind) ? target->top : target->rows, file->name, flags);
    }
    return *fd >= 0 || errno == ENOENT ? TD_OK : td_target_fail(target, "open", file->name, err);
}

td_code td_target_draft(td_target *target, int *fd, td_error *err)
{
    *fd = openat(target->incoming, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return *fd >= 0 ? TD_OK : td_target_fail(target, "make a file", "", err);
}

td_code td_target_name_draft(td_target *target, int fd, const char *name, td_error *err)
{
    return fdatasync(fd) == 0 && renameat(target->incoming, DRAFT, target->incoming, name) == 0
               ? TD_OK
               : td_target_fail(target, "write", name, err);
}

static td_code write_list(td_target *target, int fd, const td_listed_file *files, size_t count,
                          td_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (td_data_is_replayed(files[i].kind) && dprintf(fd, "%s\n", files[i].name) < 0) {
            return td_target_fail(target, "write", TD_INCOMING_LIST, err);
        }
    }
    return td_target_name_draft(target, fd, TD_INCOMING_LIST, err);
}

static td_code sync_incoming(td_target *target, td_error *err)
{
    return td_folder_sync(target->incoming)
               ? TD_OK
               : td_target_fail(target, "sync", TD_INCOMING_FOLDER, err);
}

td_code td_target_commit(td_target *target, const td_listed_file *files, size_t count,
                         td_error *err)
{
    int fd = -1;
    TD_TRY(sync_incoming(target, err));
    TD_TRY(td_target_draft(target, &fd, err));
    td_code code = write_list(target, fd, files, count, err);
    close(fd);
    TD_TRY(code);
    TD_TRY(sync_incoming(target, err));
    TD_TRY(td_backup_settle(target->top, target->path, err));
    keep_only(target->rows, files, count); /* any that stays does no harm */
    return TD_OK;
}
