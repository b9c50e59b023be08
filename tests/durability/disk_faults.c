/* Preloaded into the daemon, this is a disk that fails on demand. The folder TD_DISK holds the data
 * directory `data`, and these files, each of which holds a number:
 *
 *   fail_write, fail_sync   fail such calls; if the number is 1, only the next
 *   hold_sync               hold syncs of journals
 *   hold_snapshot           hold syncs of snapshots
 *   quota                   the bytes that the data directory may take
 *   no_reserving            fallocate is not supported
 *   no_locks                nor is flock; if the number is 1, nor are fcntl's locks
 *   no_folder_sync          nor is the sync of a directory
 *   crash_at                die in this call, counting those that change the disk
 *
 * Each sync adds the file's inode and the size that it covered to `synced`. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

/* Of a file's blocks, this much may be the file system's own. */
#define INDEX_BLOCKS (32 << 10)

typedef struct path {
    char text[PATH_MAX];
} path;

static path path_of(const char *name)
{
    path joined;
    snprintf(joined.text, sizeof joined.text, "%s/%s", getenv("TD_DISK"), name);
    return joined;
}

/* -1 if there is no such file. */
static long setting(const char *name)
{
    char text[32] = "";
    int fd = open(path_of(name).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return -1;
    }
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    return size > 0 ? strtol(text, NULL, 10) : -1;
}

static bool path_has(int fd, const char *part)
{
    char link[32], target[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, target, sizeof target - 1) > 0 && strstr(target, part);
}

static bool is_data(int fd)
{
    return path_has(fd, path_of("data").text);
}

static bool crash_is_due(void)
{
    static atomic_long calls;
    return ++calls == setting("crash_at");
}

static void crash_if_due(int fd)
{
    if (is_data(fd) && crash_is_due()) {
        raise(SIGKILL);
    }
}

static bool fails(const char *name)
{
    long times = setting(name);
    if (times == 1) {
        unlink(path_of(name).text);
    }
    errno = EIO;
    return times >= 0;
}

static bool passes_quota(int fd, off_t end)
{
    long quota = setting("quota");
    struct stat status;
    if (quota < 0 || fstat(fd, &status) != 0 || end + INDEX_BLOCKS <= status.st_blocks * 512) {
        return false;
    }
    long used = end > status.st_blocks * 512 ? end - status.st_blocks * 512 : 0;
    DIR *data = opendir(path_of("data").text);
    int directory = data ? dirfd(data) : -1;
    for (struct dirent *entry = NULL; directory >= 0 && (entry = readdir(data));) {
        if (fstatat(directory, entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode)) {
            used += status.st_blocks * 512;
        }
    }
    if (data) {
        closedir(data);
    }
    errno = ENOSPC;
    return used > quota;
}

ssize_t pwritev(int fd, const struct iovec *pieces, int count, off_t offset)
{
    if (!is_data(fd)) {
        return REAL(pwritev)(fd, pieces, count, offset);
    }
    off_t end = offset;
    for (int i = 0; i < count; i++) {
        end += (off_t)pieces[i].iov_len;
    }
    if (passes_quota(fd, end)) {
        return -1;
    }
    bool crashes = crash_is_due();
    if (!crashes && !fails("fail_write")) {
        return REAL(pwritev)(fd, pieces, count, offset);
    }
    struct iovec half = {pieces->iov_base, pieces->iov_len / 2};
    REAL(pwritev)(fd, &half, 1, offset);
    if (crashes) {
        raise(SIGKILL);
    }
    errno = EIO;
    return -1;
}

int fallocate(int fd, int mode, off_t offset, off_t size)
{
    crash_if_due(fd);
    if (setting("no_reserving") >= 0) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return is_data(fd) && passes_quota(fd, offset + size) ? -1
                                                          : REAL(fallocate)(fd, mode, offset, size);
}

/* The real disk is not asked, since nothing cuts its power. */
int fdatasync(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0) {
        return -1;
    }
    crash_if_due(fd);
    while (setting(path_has(fd, ".snapshot") ? "hold_snapshot" : "hold_sync") >= 0) {
        usleep(1000);
    }
    if (fails("fail_sync")) {
        return -1;
    }
    int log = open(path_of("synced").text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    dprintf(log, "%ju %jd\n", (uintmax_t)status.st_ino, (intmax_t)status.st_size);
    return close(log);
}

int fsync(int fd)
{
    crash_if_due(fd);
    bool supported = setting("no_folder_sync") < 0;
    errno = EINVAL;
    return supported ? 0 : -1;
}

int flock(int fd, int operation)
{
    if (setting("no_locks") >= 0 && is_data(fd)) {
        errno = ENOSYS;
        return -1;
    }
    return REAL(flock)(fd, operation);
}

int fcntl(int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (command == F_OFD_SETLK && setting("no_locks") == 1) {
        errno = ENOSYS;
        return -1;
    }
    return REAL(fcntl)(fd, command, argument);
}

int ftruncate(int fd, off_t size)
{
    crash_if_due(fd);
    return REAL(ftruncate)(fd, size);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    crash_if_due(from_folder);
    return REAL(renameat)(from_folder, from, to_folder, to);
}

int unlinkat(int folder, const char *name, int flags)
{
    crash_if_due(folder);
    return REAL(unlinkat)(folder, name, flags);
}
