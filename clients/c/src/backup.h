/* Backups, for tensorctl and the Python package. docs/durability.md says what they promise. */
#ifndef TD_CLIENT_BACKUP_H
#define TD_CLIENT_BACKUP_H

#include <tensord.h>

typedef struct td_backup_report {
    uint64_t files, bytes; /* of the whole backup */
    uint64_t copied;       /* the bytes that came from the daemon */
} td_backup_report;

/* Fails with `exists` for a directory that holds something else, or is in use. */
td_code td_client_backup(td_client *client, const char *path, td_backup_report *report,
                         td_error *err);

#endif
