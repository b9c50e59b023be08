/* Preloaded into the daemon, this is a disk that fails on demand. The folder TD_DISK holds the data
 * directory `data`, and these files, each of which holds a number:
 *
 *   fail_write, fail_sync   fail such calls; if the number is 1, only the next
 *   hold_sync               hold syncs of journals
 *   hold_snapshot           hold syncs of snapshots
 *   fail_rows               fail writes and syncs in `rows`: only the call of this number, or all
 *   hold_rows               hold syncs in `rows`
 *   slow_rows               the microseconds that each of those takes
 *   disk_size               the file system's size, of which only the data directory uses any
 *   quota                   the bytes that the data directory may take
 *   no_reserving            fallocate is not supported
 *   no_locks                nor is flock; if the number is 1, nor are fcntl's locks
 *   no_folder_sync          nor is the sync of a directory
 *   crash_at                die in this call, counting those that change the disk
 *   crash_in                the same, counting from when this file appears
 *
 * Each sync adds the file's inode and the size that it covered to `synced`. A sync of `rows` lists
 * its files in `listed`. `peak` has the most that the directory took, if that file exists. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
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
#include <sys/statvfs.h>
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
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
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
    static atomic_long calls, recent_calls;
    long soon = setting("crash_in");
    return ++calls == setting("crash_at") || (soon > 0 && ++recent_calls == soon);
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

static bool is_rows(int fd)
{
    return path_has(fd, path_of("data/rows").text);
}

static bool fails_in_rows(int fd)
{
    static atomic_long calls;
    long number = is_rows(fd) ? setting("fail_rows") : -1;
    errno = EIO;
    return number == 0 || (number > 0 && ++calls == number);
}

static long folder_usage(const char *name)
{
    long used = 0;
    struct stat status;
    DIR *folder = opendir(path_of(name).text);
    int fd = folder ? dirfd(folder) : -1;
    for (struct dirent *entry = NULL; fd >= 0 && (entry = readdir(folder));) {
        if (fstatat(fd, entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode)) {
            used += status.st_blocks * 512;
        }
    }
    if (folder) {
        closedir(folder);
    }
    return used;
}

static long usage(void)
{
    return folder_usage("data") + folder_usage("data/rows");
}

static void note_peak(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int cause = errno;
    pthread_mutex_lock(&mutex);
    long peak = setting("peak"), used = peak < 0 ? -1 : usage();
    if (used > peak) {
        int fd = open(path_of("peak").text, O_WRONLY | O_CLOEXEC);
        dprintf(fd, "%ld", used);
        close(fd);
    }
    pthread_mutex_unlock(&mutex);
    errno = cause;
}

/* Column files have holes, so only what a write covers counts. */
static bool passes_quota(int fd, off_t start, off_t end)
{
    long quota = setting("quota");
    struct stat status;
    if (quota < 0 || fstat(fd, &status) != 0 || end + INDEX_BLOCKS <= status.st_blocks * 512) {
        return false;
    }
    long used = usage() + (is_rows(fd)                    ? end - start
                           : end > status.st_blocks * 512 ? end - status.st_blocks * 512
                                                          : 0);
    errno = ENOSPC;
    return used > quota;
}

int fstatvfs(int fd, struct statvfs *disk)
{
    int result = REAL(fstatvfs)(fd, disk);
    long size = setting("disk_size");
    if (result == 0 && size >= 0) {
        long used = usage();
        disk->f_blocks = (fsblkcnt_t)size / disk->f_frsize;
        disk->f_bfree = disk->f_bavail =
            (fsblkcnt_t)(size > used ? size - used : 0) / disk->f_frsize;
    }
    return result;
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
    if (passes_quota(fd, offset, end)) {
        return -1;
    }
    bool crashes = crash_is_due();
    if (!crashes && !fails("fail_write") && !fails_in_rows(fd)) {
        ssize_t written = REAL(pwritev)(fd, pieces, count, offset);
        note_peak();
        return written;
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
    int result = is_data(fd) && passes_quota(fd, offset, offset + size)
                     ? -1
                     : REAL(fallocate)(fd, mode, offset, size);
    note_peak();
    return result;
}

/* The real disk is not asked, since nothing cuts its power. */
int fdatasync(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0) {
        return -1;
    }
    crash_if_due(fd);
    const char *hold = is_rows(fd)                 ? "hold_rows"
                       : path_has(fd, ".snapshot") ? "hold_snapshot"
                                                   : "hold_sync";
    while (setting(hold) >= 0) {
        usleep(1000);
    }
    long delay = is_rows(fd) ? setting("slow_rows") : -1;
    if (delay > 0) {
        usleep((useconds_t)delay);
    }
    if (fails("fail_sync") || fails_in_rows(fd)) {
        return -1;
    }
    int log = open(path_of("synced").text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    dprintf(log, "%ju %jd\n", (uintmax_t)status.st_ino, (intmax_t)status.st_size);
    return close(log);
}

static void list_rows(void)
{
    DIR *rows = opendir(path_of("data/rows").text);
    int log = open(path_of("listed").text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    for (struct dirent *entry = NULL; rows && (entry = readdir(rows));) {
        dprintf(log, "%s\n", entry->d_name);
    }
    if (rows) {
        closedir(rows);
    }
    close(log);
}

int fsync(int fd)
{
    crash_if_due(fd);
    if (fails_in_rows(fd)) {
        return -1;
    }
    if (is_rows(fd)) {
        list_rows();
    }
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
