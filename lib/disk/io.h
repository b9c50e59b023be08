/* How the journal and rows at rest report a disk that fails or is full. */
#ifndef TD_DISK_IO_H
#define TD_DISK_IO_H

#include "base/error.h"
#include "base/files.h"

/* Sets `io`: "cannot VERB FOLDER/NAME: ", and what errno says. If that is a lack of room, it adds
 * how to make some, and the error's `limit` is "disk". */
void td_file_blame(const char *folder, const char *verb, const char *name, td_error *err);

/* The same for a data directory that has reached its limit, be that max_disk or the default. */
void td_blame_disk_limit(const char *folder, uint64_t limit, bool is_max_disk, td_error *err);

bool td_error_is_full_disk(const td_error *err);

#endif
