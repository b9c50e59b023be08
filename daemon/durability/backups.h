/* A backup is the data directory's files as they were at one instant. They only ever grow, so all
 * that it takes is to note their sizes, and to keep them until a client has read them. */
#ifndef TD_DAEMON_BACKUPS_H
#define TD_DAEMON_BACKUPS_H

#include "daemon/durability/durability.h"
#include "disk/files.h"

typedef struct td_backup td_backup;

/* It takes the place of any that `owner` has, and ends once it has not been used for `lease`
 * seconds. */
td_code td_backup_open(td_durability *durability, uint64_t owner, double lease, td_budget *budget,
                       td_backup **backup, td_error *err);

/* Renews its lease. Fails with `not_found`, and says why, if it has ended. */
td_code td_backup_use(td_durability *durability, uint64_t owner, td_backup **backup, td_error *err);

/* Harmless if `owner` has none. */
void td_backup_close(td_durability *durability, uint64_t owner);

const char *td_backup_lineage(const td_backup *backup);
size_t td_backup_file_count(const td_backup *backup);

typedef struct td_backup_file {
    char name[32];
    uint64_t size;
    uint64_t blocks; /* of a column file, with which it ends */
    uint64_t id;     /* of a file of rows */
    int fd;          /* of any other, which stays the backup's; or -1 */
} td_backup_file;

/* Fails with `range` for a file that it does not have, or has let go of. */
td_code td_backup_describe(const td_backup *backup, int64_t index, td_backup_file *file,
                           td_error *err);

/* Lets go of the files before this one. */
void td_backup_advance(td_backup *backup, size_t index);

/* Whether the data directory is itself a backup. After the second it no longer is, so that no later
 * backup replaces what is written to it. */
bool td_directory_is_backup(const td_durability *durability);
td_code td_directory_unmark_backup(td_durability *durability, td_error *err);

#endif
