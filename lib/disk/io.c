#include "disk/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void say_how_to_make_room(const char *other_way, td_error *err)
{
    td_error_append(err, ". To make room, delete buffers or runs (tensorctl rm), drain rows, or %s",
                    other_way);
    td_error_add_text(err, "limit", "disk");
}

void td_file_blame(const char *folder, const char *verb, const char *name, td_error *err)
{
    int cause = errno;
    td_error_set(err, TD_ERR_IO, "cannot %s %s/%s: %s", verb, folder, name, strerror(cause));
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG) {
        say_how_to_make_room(
            cause == EFBIG ? "raise the limit on a file's size" : "free space on that disk", err);
    }
}

void td_blame_disk_limit(const char *folder, uint64_t limit, bool is_max_disk, td_error *err)
{
    td_error_set(err, TD_ERR_IO, "no room in %s: %s %" PRIu64 " bytes%s", folder,
                 is_max_disk ? "max_disk is" : "with no max_disk it may take", limit,
                 is_max_disk ? "" : ", to leave the last of its disk to others");
    say_how_to_make_room(is_max_disk ? "raise --max-disk" : "free space on that disk", err);
    td_error_add_number(err, "max", (int64_t)TD_MIN(limit, (uint64_t)INT64_MAX));
}

bool td_error_is_full_disk(const td_error *err)
{
    const char *limit = td_error_text(err, "limit");
    return limit && strcmp(limit, "disk") == 0;
}

/* A new directory is lost in a power cut unless its parent is synced. */
bool td_folder_make(const char *path)
{
    if (mkdir(path, 0700) != 0) {
        return errno == EEXIST;
    }
    char parent[PATH_MAX + sizeof "/.."];
    snprintf(parent, sizeof parent, "%s/..", path);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
    return true;
}

bool td_errno_says_unsupported(void)
{
    return errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP;
}

bool td_folder_sync(int fd)
{
    return fsync(fd) == 0 || td_errno_says_unsupported();
}

bool td_write_pieces(int fd, struct iovec *pieces, size_t count, uint64_t offset)
{
    while (count > 0) {
        ssize_t written = pwritev(fd, pieces, (int)TD_MIN(count, IOV_MAX), (off_t)offset);
        if (written < 0 && errno != EINTR) {
            return false;
        }
        size_t left = (size_t)TD_MAX(written, 0);
        offset += left;
        for (; count > 0 && left >= pieces->iov_len; pieces++, count--) {
            left -= pieces->iov_len;
        }
        if (count > 0) {
            *pieces = (struct iovec){(char *)pieces->iov_base + left, pieces->iov_len - left};
        }
    }
    return true;
}

bool td_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    return td_write_pieces(fd, &(struct iovec){(void *)data, size}, 1, offset);
}

bool td_read_at(int fd, void *target, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)target + done, size - done, (off_t)(offset + done));
        if (got == 0) {
            errno = ENODATA;
        }
        if (got == 0 || (got < 0 && errno != EINTR)) {
            return false;
        }
        done += (size_t)TD_MAX(got, 0);
    }
    return true;
}
