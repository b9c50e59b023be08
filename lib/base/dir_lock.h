/* Keeps a second writer out of a data directory, by the best means that its file system has. */
#ifndef TD_BASE_DIR_LOCK_H
#define TD_BASE_DIR_LOCK_H

#include "base/data_dir.h"
#include "base/error.h"

typedef struct td_dir_lock {
    int fd; /* or -1 */
    /* -1, unless the file system has no locks. Then this socket's name keeps out the daemons of
     * this machine, and the host's name in the file those of others. */
    int socket;
} td_dir_lock;

#define TD_NO_LOCK ((td_dir_lock){-1, -1})

/* `path` is that of the directory `folder`. Fails with `exists` if another process has the lock. */
td_code td_dir_lock_take(td_dir_lock *lock, int folder, const char *path, td_error *err);
void td_dir_lock_release(td_dir_lock *lock);

#endif
