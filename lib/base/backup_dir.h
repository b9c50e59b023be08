/* What a backup's directory has beyond a data directory, for the client that writes it and the
 * daemon that starts from it.
 *
 * One backup replaces another in many files at once. So they gather in the folder `incoming`, and
 * from the moment that its file `complete` is there, whoever holds the lock moves them in. */
#ifndef TD_BASE_BACKUP_DIR_H
#define TD_BASE_BACKUP_DIR_H

#include "base/error.h"

/* An empty file, which says that the directory holds nothing that a later backup may not replace.
 */
#define TD_BACKUP_MARK "tensord-backup"

#define TD_INCOMING_FOLDER "incoming"

/* It has a line with the name of each snapshot and journal of the new backup. */
#define TD_INCOMING_LIST "complete"

/* With the lock: moves a complete backup in, if one is waiting. `path` is that of `folder`. */
td_code td_backup_settle(int folder, const char *path, td_error *err);

/* Without it: fails if one is. */
td_code td_backup_check_settled(int folder, const char *path, td_error *err);

/* The name of an empty file that a data directory shares with its backups, and with no other. */
typedef struct td_lineage {
    char name[sizeof "lineage-0123456789abcdef"];
} td_lineage;

td_lineage td_lineage_new(void);
bool td_is_lineage(const char *name);

/* Leaves `lineage` alone if the folder has none. This and the next set errno if they fail. */
bool td_lineage_find(int folder, td_lineage *lineage);

/* Makes an empty file that outlasts a power cut, unless it is there. */
bool td_folder_mark(int folder, const char *name);

#endif
