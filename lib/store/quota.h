/* Quotas: caps on what the entries and runs under some names may take. Each of those counts
 * towards every quota that covers it, whoever wrote it. */
#ifndef TD_STORE_QUOTA_H
#define TD_STORE_QUOTA_H

#include "store/write.h"

typedef struct td_usage {
    size_t memory; /* that cannot be freed by writing rows out */
    size_t disk;   /* at rest, or else as a snapshot would have it */
} td_usage;

typedef struct td_quota {
    const char *name; /* of the grant, for messages */
    td_sieve covers;
    td_usage most; /* SIZE_MAX for no cap */

    /* The store's own. */
    td_usage used, asked;
    uint64_t asked_by;
} td_quota;

/* Borrows fewer than 65,536, in place of the earlier ones, and counts all that is stored. */
void td_store_set_quotas(td_store *store, td_quota *quotas, size_t count);

/* Brings each one's `used` up to date. */
void td_store_settle_quotas(td_store *store);

/* `limit`, if a prepared change would add to a quota beyond its cap. It is then abandoned. */
td_code td_quotas_admit(td_change *change, td_error *err);

typedef struct td_portion {
    size_t entries, runs;
    size_t memory, disk; /* here, memory includes the rows that could leave it */
} td_portion;

/* It walks the whole catalog. */
td_portion td_store_portion(td_store *store, td_sieve sieve);

#endif
