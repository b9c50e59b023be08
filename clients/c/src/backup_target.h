/* The directory that a backup goes to. Until the commit, it gains only files in `incoming`, and
 * blocks at the ends of column files, so the backup that it has stays good. */
#ifndef TD_CLIENT_BACKUP_TARGET_H
#define TD_CLIENT_BACKUP_TARGET_H

#include <limits.h>

#include "base/data_dir.h"
#include "base/dir_lock.h"

typedef struct td_listed_file {
    char name[32];
    td_data_kind kind;
    int64_t index;         /* by which the daemon knows it */
    uint64_t size, blocks; /* a column file ends with that many blocks */
} td_listed_file;

typedef struct td_target {
    char path[PATH_MAX];
    int top, rows, incoming;
    td_dir_lock lock;
    bool is_full;
} td_target;

/* Makes or locks a directory for the backups of this lineage. Close it even if that fails. */
td_code td_target_open(td_target *target, const char *path, const char *lineage, td_error *err);
void td_target_close(td_target *target);

/* Removes what an interrupted backup left, unless it is among these files. */
td_code td_target_expect(td_target *target, const td_listed_file *files, size_t count,
                         td_error *err);

/* Opens the copy that a commit would leave in place. `*fd` is -1 if there is none. */
td_code td_target_find(td_target *target, const td_listed_file *file, int *fd, td_error *err);

/* A new file is written as the draft. Naming it syncs it, and puts it in place of that copy. */
td_code td_target_draft(td_target *target, int *fd, td_error *err);
td_code td_target_name_draft(td_target *target, int fd, const char *name, td_error *err);

/* Makes these files the backup, and removes the others. */
td_code td_target_commit(td_target *target, const td_listed_file *files, size_t count,
                         td_error *err);

/* Fails with `io`, and what errno says. */
#define td_target_fail(target, verb, name, err)                                                    \
    (td_target_blame(target, verb, name, err), TD_ERR_IO)
void td_target_blame(td_target *target, const char *verb, const char *name, td_error *err);

#endif
