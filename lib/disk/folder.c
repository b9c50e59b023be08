#include "disk/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_folder(const td_disk *disk)
{
    return td_folder_make(disk->path) ? open(disk->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

void td_disk_hold_folder(td_disk *disk)
{
    disk->folder = open_folder(disk);
}

bool td_disk_is_in_place(const td_disk *disk)
{
    struct stat named, held;
    if (disk->folder < 0 || fstat(disk->folder, &held) != 0) {
        return disk->folder < 0 || !(errno == ENOENT || errno == ESTALE);
    }
    if (stat(disk->path, &named) != 0) {
        return errno != ENOENT && errno != ENOTDIR && errno != ESTALE;
    }
    return named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

/* A file that the new folder has already may be an older copy. A link leaves the old folder whole,
 * for whoever moved it to keep it. */
static bool bring_over(int from, int to, const char *name)
{
    unlinkat(to, name, 0);
    return linkat(from, name, to, name, 0) == 0 || renameat(from, name, to, name) == 0;
}

static td_code bring_all_over(td_disk *disk, int folder, size_t *lost, td_error *err)
{
    int old = disk->folder < 0 || td_disk_is_in_place(disk) ? folder : disk->folder;
    TD_LIST_FOREACH (link, &disk->files) {
        td_disk_file *file = TD_OWNER(link, td_disk_file, list_link);
        td_disk_name name = td_disk_name_of(file->id);
        file->missing = !td_folder_has(old, name.text);
        *lost += file->missing && !td_folder_has(folder, name.text);
        if (!file->missing && old != folder && !bring_over(old, folder, name.text)) {
            return td_disk_fail(disk, "bring back", file->id, err);
        }
    }
    if (!td_folder_sync(folder)) {
        td_file_blame(disk->path, "sync", "", err);
        return TD_ERR_IO;
    }
    return TD_OK;
}

td_code td_disk_reclaim_folder(td_disk *disk, size_t *lost, td_error *err)
{
    int folder = open_folder(disk);
    if (folder < 0) {
        td_file_blame(disk->path, "open", "", err);
        return TD_ERR_IO;
    }
    td_code code = bring_all_over(disk, folder, lost, err);
    if (code == TD_OK && disk->folder < 0) {
        disk->folder = folder;
        return TD_OK;
    }
    /* Other threads are using the descriptor's number. */
    if (code == TD_OK && dup3(folder, disk->folder, O_CLOEXEC) < 0) {
        td_file_blame(disk->path, "open", "", err);
        code = TD_ERR_IO;
    }
    close(folder);
    return code;
}

static bool copy(int from, int to, uint64_t size)
{
    char buffer[64 * TD_KIB];
    for (uint64_t done = 0; done < size; done += sizeof buffer) {
        size_t part = TD_MIN(size - done, sizeof buffer);
        if (!td_read_at(from, buffer, part, done) || !td_write_at(to, buffer, part, done)) {
            return false;
        }
    }
    return fdatasync(to) == 0;
}

td_code td_disk_open_to_extend(const td_disk *disk, uint64_t id, int *fd, td_error *err)
{
    struct stat status;
    TD_TRY(td_disk_open(disk, id, O_RDWR | O_CREAT, fd, err));
    if (disk->folder < 0 || fstat(*fd, &status) != 0 || status.st_nlink < 2) {
        return TD_OK;
    }
    int shared = *fd;
    uint64_t draft = 0;
    td_code code = td_disk_create(disk, TD_COLUMN_FILE, &draft, fd, err);
    if (code == TD_OK && (!copy(shared, *fd, (uint64_t)status.st_size) ||
                          renameat(disk->folder, td_disk_name_of(draft).text, disk->folder,
                                   td_disk_name_of(id).text) != 0)) {
        code = td_disk_fail(disk, "copy", id, err);
        td_disk_remove(disk, draft);
    }
    close(shared);
    return code;
}
