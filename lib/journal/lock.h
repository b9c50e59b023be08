/* Keeps a second daemon out of a data directory, by the best means that its file system has. */
#ifndef TD_JOURNAL_LOCK_H
#define TD_JOURNAL_LOCK_H

#include "base/data_dir.h"
#include "base/error.h"

typedef struct td_lock {
    int fd; /* or -1 */
    /* -1, unless the file system has no locks. Then this socket's name keeps out the daemons of
     * this machine, and the host's name in the file those of others. */
    int socket;
} td_lock;

#define TD_NO_LOCK ((td_lock){-1, -1})

/* `path` is that of the directory `folder`. Fails with `exists` if another process has the lock. */
td_code td_lock_take(td_lock *lock, int folder, const char *path, td_error *err);
void td_lock_release(td_lock *lock);

#endif
