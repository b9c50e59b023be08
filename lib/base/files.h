/* System calls on files and folders. Where one of these fails, errno says why. */
#ifndef TD_BASE_FILES_H
#define TD_BASE_FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>
#include <unistd.h>

/* Its parent exists, and it may too. */
bool td_folder_make(const char *path);

/* The path is not empty, and is left as it was. */
bool td_folder_make_with_parents(char *path);

/* Opens a folder inside another, or gives -1. */
int td_folder_open(int parent, const char *name);

static inline bool td_folder_has(int folder, const char *name)
{
    return faccessat(folder, name, F_OK, 0) == 0;
}

/* Gives `visit` each name but "." and "..". It may remove that one, and fails the walk by returning
 * false. */
bool td_folder_walk(int folder, bool (*visit)(int folder, const char *name, void *context),
                    void *context);

/* Some file systems cannot sync a directory. That counts as a success, since they offer no more. */
bool td_folder_sync(int fd);
bool td_errno_says_unsupported(void);

/* Writes all the pieces, which it uses up. */
bool td_write_pieces(int fd, struct iovec *pieces, size_t count, uint64_t offset);
bool td_write_at(int fd, const void *data, size_t size, uint64_t offset);

/* ENODATA if the file ends first. */
bool td_read_at(int fd, void *target, size_t size, uint64_t offset);

#endif
