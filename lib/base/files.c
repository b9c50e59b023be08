#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/macros.h"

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

bool td_folder_make_with_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool made = td_folder_make(path);
        *slash = '/';
        if (!made) {
            return false;
        }
    }
    return td_folder_make(path);
}

int td_folder_open(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool td_folder_walk(int folder, bool (*visit)(int folder, const char *name, void *context),
                    void *context)
{
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    bool goes_on = count >= 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (goes_on && strcmp(name, ".") != 0 && strcmp(name, "..") != 0) {
            goes_on = visit(folder, name, context);
        }
        free(entries[i]);
    }
    free(entries);
    return goes_on;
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
