/* System calls on files, as the journal and rows at rest both need them. Where one of these returns
 * false, errno says why. */
#ifndef TD_DISK_IO_H
#define TD_DISK_IO_H

#include <sys/uio.h>

#include "base/error.h"

/* Sets `io`: "cannot VERB FOLDER/NAME: ", and what errno says. If that is a lack of room, it adds
 * how to make some, and the error's `limit` is "disk". */
void td_file_blame(const char *folder, const char *verb, const char *name, td_error *err);

/* The same for a data directory that has reached its limit, be that max_disk or the default. */
void td_blame_disk_limit(const char *folder, uint64_t limit, bool is_max_disk, td_error *err);

bool td_error_is_full_disk(const td_error *err);

/* Its parent exists, and it may too. */
bool td_folder_make(const char *path);

/* Some file systems cannot sync a directory. That counts as a success, since they offer no more. */
bool td_folder_sync(int fd);
bool td_errno_says_unsupported(void);

/* Writes all the pieces, which it uses up. */
bool td_write_pieces(int fd, struct iovec *pieces, size_t count, uint64_t offset);
bool td_write_at(int fd, const void *data, size_t size, uint64_t offset);

/* ENODATA if the file ends first. */
bool td_read_at(int fd, void *target, size_t size, uint64_t offset);

#endif
