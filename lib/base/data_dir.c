#include "base/data_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"

td_data_kind td_data_kind_of(const char *name)
{
    static const struct {
        const char *digits, *suffix;
    } forms[] = {[TD_SNAPSHOT_DATA] = {"0123456789", ".snapshot"},
                 [TD_JOURNAL_DATA] = {"0123456789", ".journal"},
                 [TD_PACK_DATA] = {"0123456789abcdef", ".pack"},
                 [TD_COLUMN_DATA] = {"0123456789abcdef", ".column"}};
    for (size_t kind = TD_SNAPSHOT_DATA; kind < TD_COUNT(forms); kind++) {
        size_t digits = strspn(name, forms[kind].digits);
        if (digits > 0 && strcmp(name + digits, forms[kind].suffix) == 0) {
            return (td_data_kind)kind;
        }
    }
    return TD_NOT_DATA;
}

static uint64_t mix(uint64_t hash, uint64_t number)
{
    return td_random_next(&(td_random){hash ^ number});
}

void td_glance_add(td_glance *glance, const char *name, const struct stat *status)
{
    struct timespec time = status->st_mtim;
    uint64_t hash = mix(0, (uint64_t)status->st_size);
    hash = mix(mix(hash, (uint64_t)time.tv_sec), (uint64_t)time.tv_nsec);
    for (; *name; name++) {
        hash = mix(hash, (unsigned char)*name);
    }
    glance->mark += hash;
    glance->modified = TD_MAX(glance->modified, (double)time.tv_sec + 1e-9 * (double)time.tv_nsec);
}

bool td_glance_is_recent(const td_glance *glance)
{
    return td_unix_time() - glance->modified < TD_QUIET_SECONDS;
}

/* To try to take the lock would keep out a daemon that was just starting. */
static void glance_at_lock(int folder, td_glance *glance)
{
    struct flock whole = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    int fd = openat(folder, TD_LOCK_NAME, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    glance->lock_unknown = fd < 0 ? errno != ENOENT : fcntl(fd, F_OFD_GETLK, &whole) != 0;
    glance->locked = fd >= 0 && !glance->lock_unknown && whole.l_type != F_UNLCK;
    if (fd >= 0) {
        close(fd);
    }
}

/* NFS tells a file's present size only to one who opens it. */
static void glance_at_file(int folder, const char *name, td_glance *glance)
{
    struct stat status = {0};
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0) {
        fstat(fd, &status);
        close(fd);
    }
    td_glance_add(glance, name, &status);
}

bool td_glance_at_data_dir(const char *path, td_glance *glance)
{
    *glance = (td_glance){0};
    DIR *names = opendir(path);
    int folder = names ? dirfd(names) : -1;
    bool any = false;
    if (folder >= 0) {
        glance_at_lock(folder, glance); /* first, so that files with no writer are the last ones */
        for (const struct dirent *each = NULL; (each = readdir(names));) {
            if (td_data_is_replayed(td_data_kind_of(each->d_name))) {
                any = true;
                glance_at_file(folder, each->d_name, glance);
            }
        }
    }
    if (names) {
        closedir(names);
    }
    return any;
}
