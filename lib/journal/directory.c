#include "journal/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/backup_dir.h"
#include "base/memory.h"

td_code td_directory_open_unlocked(td_directory *directory, const char *path, td_error *err)
{
    *directory = (td_directory){.fd = -1, .lock = TD_NO_LOCK};
    size_t size = strlen(path);
    if (size == 0 || size >= sizeof directory->path) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected a data directory of 1 to %d bytes, got %zu bytes", PATH_MAX - 1,
                       size);
    }
    memcpy(directory->path, path, size + 1);
    if (td_folder_make_with_parents(directory->path)) {
        directory->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    if (directory->fd < 0) {
        return td_fail(err, TD_ERR_IO, "cannot open the data directory %s: %s", path,
                       strerror(errno));
    }
    td_read_boot_id(directory->boot_id);
    return TD_OK;
}

td_code td_directory_open(td_directory *directory, const char *path, td_error *err)
{
    TD_TRY(td_directory_open_unlocked(directory, path, err));
    td_code code = td_dir_lock_take(&directory->lock, directory->fd, path, err);
    code = code == TD_OK ? td_backup_settle(directory->fd, path, err) : code;
    if (code != TD_OK) {
        td_directory_close(directory);
    }
    return code;
}

void td_directory_close(td_directory *directory)
{
    td_dir_lock_release(&directory->lock);
    close(directory->fd);
    directory->fd = -1;
}

td_code td_directory_sync(const td_directory *directory, td_error *err)
{
    return td_folder_sync(directory->fd) ? TD_OK : td_directory_fail(directory, "sync", "", err);
}

bool td_directory_can_sync(const td_directory *directory)
{
    return fsync(directory->fd) == 0 || !td_errno_says_unsupported();
}

bool td_directory_has(const td_directory *directory, const char *name, int fd)
{
    char path[PATH_MAX + sizeof(td_file_name)];
    snprintf(path, sizeof path, "%s/%s", directory->path, name);
    struct stat named, open;
    if (stat(path, &named) != 0 || fstat(fd, &open) != 0) {
        return fd >= 0 && !td_errno_says_gone();
    }
    return named.st_dev == open.st_dev && named.st_ino == open.st_ino;
}

td_code td_directory_fail_gone(const td_directory *directory, const char *name, td_error *err)
{
    return td_fail(err, TD_ERR_IO, "%s/%s was removed or replaced", directory->path, name);
}

td_code td_directory_check_place(const td_directory *directory, td_error *err)
{
    if (!td_directory_has(directory, "", directory->fd)) {
        return td_directory_fail_gone(directory, "", err);
    }
    return td_directory_has(directory, TD_LOCK_NAME, directory->lock.fd)
               ? TD_OK
               : td_directory_fail_gone(directory, TD_LOCK_NAME, err);
}

td_file_name td_file_name_of(td_file_id id, const char *suffix)
{
    td_file_name name;
    snprintf(name.text, sizeof name.text, "%08" PRIu64 ".%s%s", id.number,
             id.kind == TD_FILE_SNAPSHOT ? "snapshot" : "journal", suffix);
    return name;
}

static bool parse_name(const char *name, const char *suffix, td_file_id *id)
{
    char *rest = NULL;
    id->number = strtoull(name, &rest, 10);
    id->kind = strncmp(rest, ".s", 2) == 0 ? TD_FILE_SNAPSHOT : TD_FILE_JOURNAL;
    return id->number > 0 && id->number < INT64_MAX &&
           strcmp(name, td_file_name_of(*id, suffix).text) == 0;
}

static void free_entries(struct dirent **entries, int count)
{
    for (int i = 0; i < count; i++) {
        free(entries[i]);
    }
    free(entries);
}

static int in_replay_order(const void *left, const void *right)
{
    const td_file_id *a = left, *b = right;
    if (a->number != b->number) {
        return a->number < b->number ? -1 : 1;
    }
    return (int)a->kind - (int)b->kind;
}

static void drop_superseded(td_file_list *listing)
{
    size_t first = 0;
    for (size_t i = 0; i < listing->count; i++) {
        if (listing->files[i].kind == TD_FILE_SNAPSHOT) {
            first = i;
        }
    }
    listing->count -= first;
    memmove(listing->files, listing->files + first, listing->count * sizeof(td_file_id));
}

td_code td_directory_list(const td_directory *directory, td_file_list *listing, td_error *err)
{
    struct dirent **entries = NULL;
    int count = scandirat(directory->fd, ".", &entries, NULL, NULL);
    if (count < 0) {
        return td_directory_fail(directory, "list", "", err);
    }
    *listing = (td_file_list){.capacity = (size_t)count};
    listing->files = td_alloc(NULL, listing->capacity * sizeof(td_file_id));
    for (int i = 0; listing->files && i < count; i++) {
        listing->count += parse_name(entries[i]->d_name, "", &listing->files[listing->count]);
    }
    free_entries(entries, count);
    if (!listing->files) {
        return td_fail_memory(err);
    }
    qsort(listing->files, listing->count, sizeof(td_file_id), in_replay_order);
    drop_superseded(listing);
    return TD_OK;
}

void td_file_list_free(td_file_list *listing)
{
    td_free(NULL, listing->files, listing->capacity * sizeof(td_file_id));
}

void td_directory_prune(const td_directory *directory, uint64_t number)
{
    struct dirent **entries = NULL;
    int count = scandirat(directory->fd, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        td_file_id id;
        if (parse_name(name, TD_UNFINISHED, &id) ||
            (parse_name(name, "", &id) && id.number < number)) {
            unlinkat(directory->fd, name, 0);
        }
    }
    free_entries(entries, count);
}

void td_directory_remove(const td_directory *directory, td_file_id id, const char *suffix)
{
    unlinkat(directory->fd, td_file_name_of(id, suffix).text, 0);
}

td_file_name td_directory_unused_name(const td_directory *directory, const char *stem)
{
    td_file_name name;
    unsigned number = 1;
    do {
        snprintf(name.text, sizeof name.text, "%.60s-%u", stem, number++);
    } while (faccessat(directory->fd, name.text, F_OK, 0) == 0);
    return name;
}
