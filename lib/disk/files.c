#include "disk/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "disk/rest.h"

/* For the calls that end in "at". */
typedef struct file_path {
    int folder;
    char text[PATH_MAX + sizeof(td_disk_name)];
} file_path;

td_disk_name td_disk_name_of(uint64_t id)
{
    td_disk_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 ".%s", id,
             td_file_is_pack(id) ? "pack" : "column");
    return name;
}

static void find_path(const td_disk *disk, uint64_t id, file_path *path)
{
    int folder = disk->folder;
    path->folder = folder < 0 ? AT_FDCWD : folder;
    snprintf(path->text, sizeof path->text, "%s/%s", folder < 0 ? disk->path : ".",
             td_disk_name_of(id).text);
}

bool td_disk_init(td_disk *disk, const char *data_dir, td_budget *budget)
{
    *disk = (td_disk){.folder = -1, .budget = budget, .most_scratch = UINT64_MAX};
    td_list_init(&disk->files);
    td_list_init(&disk->unused);
    if (data_dir) {
        snprintf(disk->path, sizeof disk->path, "%s/" TD_ROWS_FOLDER, data_dir);
    }
    return td_table_init(&disk->table, budget);
}

void td_disk_free(td_disk *disk)
{
    TD_LIST_FOREACH (link, &disk->unused) {
        td_disk_forget(disk, TD_OWNER(link, td_disk_file, list_link));
    }
    td_table_free(&disk->table);
    if (disk->path[0] && disk->folder >= 0) {
        close(disk->folder);
    }
}

td_disk_file *td_disk_find(td_disk *disk, uint64_t id)
{
    return (td_disk_file *)td_table_find(&disk->table, (td_str){(const char *)&id, sizeof id});
}

static bool parse_name(const char *name, uint64_t *id)
{
    *id = strtoull(name, NULL, 16);
    return strcmp(name, td_disk_name_of(*id).text) == 0;
}

td_disk_file *td_disk_find_named(td_disk *disk, const char *name)
{
    uint64_t id = 0;
    return parse_name(name, &id) ? td_disk_find(disk, id) : NULL;
}

td_disk_file *td_disk_use(td_disk *disk, uint64_t id)
{
    td_disk_file *file = td_disk_find(disk, id);
    if (!file) {
        if (!(file = td_alloc_zeroed(disk->budget, sizeof *file))) {
            return NULL;
        }
        file->id = id;
        td_list_init(&file->list_link);
        td_table_add(&disk->table, &file->link, (td_str){(const char *)&file->id, sizeof id});
        disk->packs_changed |= td_file_is_pack(id);
    }
    if (file->references++ == 0) {
        td_list_remove(&file->list_link);
        td_list_push(&disk->files, &file->list_link);
    }
    return file;
}

td_disk_file *td_disk_adopt(td_disk *disk, uint64_t id, uint64_t size)
{
    td_disk_file *file = td_disk_use(disk, id);
    if (file) {
        td_disk_resize(disk, file, TD_MAX(size, file->size));
    }
    return file;
}

void td_disk_release(td_disk *disk, td_disk_file *file)
{
    if (--file->references == 0) {
        file->ticket = 0;
        td_list_remove(&file->list_link);
        td_list_push(&disk->unused, &file->list_link);
    }
}

void td_disk_resize(td_disk *disk, td_disk_file *file, uint64_t size)
{
    uint64_t growth = td_round_up(size, TD_BLOCK_SIZE) - td_round_up(file->size, TD_BLOCK_SIZE);
    disk->size += growth;
    disk->pack_size += td_file_is_pack(file->id) ? growth : 0;
    file->size = size;
}

void td_disk_forget(td_disk *disk, td_disk_file *file)
{
    td_disk_resize(disk, file, 0);
    td_list_remove(&file->list_link);
    td_table_remove(&disk->table, &file->link);
    td_free(disk->budget, file, sizeof *file);
}

/* Whatever else lies in the folder is not ours to remove. */
static void survey_file(td_disk *disk, int folder, const char *name, bool remove)
{
    uint64_t id = 0;
    if (!parse_name(name, &id)) {
        return;
    }
    td_disk_file *file = td_disk_find(disk, id);
    struct stat status;
    if (!file && remove) {
        unlinkat(folder, name, 0);
    } else if (file && td_file_is_pack(id) && fstatat(folder, name, &status, 0) == 0) {
        td_disk_resize(disk, file, (uint64_t)status.st_size);
    }
}

td_code td_disk_survey(td_disk *disk, bool remove, td_error *err)
{
    TD_LIST_FOREACH (link, &disk->unused) {
        td_disk_forget(disk, TD_OWNER(link, td_disk_file, list_link));
    }
    DIR *folder = opendir(disk->path);
    if (!folder) {
        return errno == ENOENT ? TD_OK : (td_file_blame(disk->path, "list", "", err), TD_ERR_IO);
    }
    int fd = dirfd(folder);
    for (const struct dirent *each = NULL; fd >= 0 && (each = readdir(folder));) {
        survey_file(disk, fd, each->d_name, remove);
    }
    closedir(folder);
    return TD_OK;
}

td_code td_disk_open(const td_disk *disk, uint64_t id, int flags, int *fd, td_error *err)
{
    if (disk->read_only && (flags & O_ACCMODE) != O_RDONLY) {
        *fd = -1;
        return td_fail(err, TD_ERR_DENIED, "this daemon is read-only");
    }
    file_path path;
    find_path(disk, id, &path);
    *fd = openat(path.folder, path.text, flags | O_CLOEXEC, 0600);
    if (*fd < 0 && errno == ENOENT &&
        (flags & O_CREAT ? disk->folder < 0 && td_folder_make(disk->path) : disk->folder >= 0)) {
        /* A folder that has taken the place of the one that is held may have a copy. */
        snprintf(path.text, sizeof path.text, "%s/%s", disk->path, td_disk_name_of(id).text);
        *fd = open(path.text, flags | O_CLOEXEC, 0600);
    }
    return *fd >= 0 ? TD_OK : td_disk_fail(disk, flags & O_CREAT ? "create" : "open", id, err);
}

td_code td_disk_create(const td_disk *disk, td_disk_file_kind kind, uint64_t *id, int *fd,
                       td_error *err)
{
    *id = td_random_seed() << 2 | 2 | kind; /* never 0 */
    return td_disk_open(disk, *id, O_RDWR | O_CREAT | O_EXCL, fd, err);
}

void td_disk_remove(const td_disk *disk, uint64_t id)
{
    file_path path;
    find_path(disk, id, &path);
    unlinkat(path.folder, path.text, 0);
}

td_code td_disk_claim_scratch(const td_disk *disk, uint64_t size, td_error *err)
{
    if (atomic_fetch_add(&((td_disk *)disk)->scratch, size) + size <= disk->most_scratch) {
        return TD_OK;
    }
    td_disk_return_scratch(disk, size);
    td_blame_disk_limit(disk->path, disk->limit, disk->limit_is_max_disk, err);
    return TD_ERR_IO;
}

void td_disk_return_scratch(const td_disk *disk, uint64_t size)
{
    atomic_fetch_sub(&((td_disk *)disk)->scratch, size);
}

td_code td_disk_sync_folder(const td_disk *disk, td_error *err)
{
    int held = disk->folder, flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    int fd = held < 0 ? open(disk->path, flags) : openat(held, ".", flags);
    bool synced = fd >= 0 && td_folder_sync(fd);
    if (!synced) {
        td_file_blame(disk->path, "sync", "", err);
    }
    if (fd >= 0) {
        close(fd);
    }
    return synced ? TD_OK : TD_ERR_IO;
}

void td_disk_blame_damage(const td_disk *disk, uint64_t id, uint64_t offset, td_error *err)
{
    td_error_set(err, TD_ERR_IO,
                 "%s/%s is damaged at offset %" PRIu64 "; restore it from a backup, delete what it "
                 "holds, or stop the daemon and run tensord --repair",
                 disk->path, td_disk_name_of(id).text, offset);
}
