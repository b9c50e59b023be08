#include "base/dir_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static bool is_unsupported(int error)
{
    return error == ENOSYS || error == EOPNOTSUPP || error == ENOLCK;
}

static bool lock_file(int fd)
{
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
        fcntl(fd, F_OFD_SETLK, &whole); /* the kind that a reader can see without taking it */
        return true;
    }
    return is_unsupported(errno) && fcntl(fd, F_OFD_SETLK, &whole) == 0;
}

/* A name in the abstract namespace has one owner, and is free again however that one ends. */
static bool lock_on_this_machine(td_dir_lock *lock, int folder)
{
    struct stat status;
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    lock->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (lock->socket < 0 || fstat(folder, &status) != 0) {
        return false;
    }
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "tensord-lock-%ju-%ju",
             (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return bind(lock->socket, (struct sockaddr *)&name, sizeof name) == 0;
}

static td_code fail(const char *path, td_error *err)
{
    if (errno == EWOULDBLOCK || errno == EADDRINUSE) {
        return td_fail(err, TD_ERR_EXISTS,
                       "the data directory %s is locked: another tensord is using it, or a backup "
                       "is being written there",
                       path);
    }
    return td_fail(err, TD_ERR_IO, "cannot lock %s/" TD_LOCK_NAME ": %s", path, strerror(errno));
}

/* Nothing here can tell whether a daemon on another host is alive, so its user has to. */
static td_code claim_for_this_host(int fd, const char *path, td_error *err)
{
    char own[HOST_NAME_MAX + 1] = "", found[HOST_NAME_MAX + 1] = "";
    if (gethostname(own, sizeof own) != 0 || pread(fd, found, sizeof found - 1, 0) < 0) {
        return fail(path, err);
    }
    if (found[0] && strcmp(found, own) != 0) {
        return td_fail(err, TD_ERR_EXISTS,
                       "the data directory %s is locked by the host %s. If no tensord uses it "
                       "there, remove %s/" TD_LOCK_NAME,
                       path, found, path);
    }
    /* A full disk must not keep out the daemon that would empty it. */
    bool written = pwrite(fd, own, strlen(own), 0) >= 0 && fdatasync(fd) == 0;
    return written || errno == ENOSPC || errno == EDQUOT ? TD_OK : fail(path, err);
}

static td_code take(td_dir_lock *lock, int folder, const char *path, td_error *err)
{
    lock->fd = openat(folder, TD_LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock->fd >= 0 && lock_file(lock->fd)) {
        return TD_OK;
    }
    /* EINVAL is from a kernel that has no F_OFD_SETLK. */
    if (lock->fd >= 0 && (is_unsupported(errno) || errno == EINVAL) &&
        lock_on_this_machine(lock, folder)) {
        return claim_for_this_host(lock->fd, path, err);
    }
    return fail(path, err);
}

static void close_both(td_dir_lock *lock)
{
    if (lock->fd >= 0) {
        close(lock->fd);
    }
    if (lock->socket >= 0) {
        close(lock->socket);
    }
    *lock = TD_NO_LOCK;
}

td_code td_dir_lock_take(td_dir_lock *lock, int folder, const char *path, td_error *err)
{
    *lock = TD_NO_LOCK;
    td_code code = take(lock, folder, path, err);
    if (code != TD_OK) {
        close_both(lock);
    }
    return code;
}

void td_dir_lock_release(td_dir_lock *lock)
{
    if (lock->socket >= 0 && ftruncate(lock->fd, 0) == 0) {
        fdatasync(lock->fd);
    }
    if (lock->fd >= 0) { /* closing would leave it to a child that was forked meanwhile */
        fcntl(lock->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_whence = SEEK_SET});
        flock(lock->fd, LOCK_UN);
    }
    close_both(lock);
}
