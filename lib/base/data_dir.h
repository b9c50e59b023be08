/* What can be seen of a data directory from outside, with no lock taken and no file read. */
#ifndef TD_BASE_DATA_DIR_H
#define TD_BASE_DATA_DIR_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* The lock is on a file, because NFS does not share one on a directory between hosts. */
#define TD_LOCK_NAME "lock"

#define TD_ROWS_FOLDER "rows"

/* A column file holds whole blocks, each with a checksum. */
#define TD_BLOCK_SIZE ((size_t)4096)

typedef enum td_data_kind {
    TD_NOT_DATA,
    TD_SNAPSHOT_DATA,
    TD_JOURNAL_DATA,
    TD_PACK_DATA,
    TD_COLUMN_DATA,
} td_data_kind;

/* What a file's name says that it holds. */
td_data_kind td_data_kind_of(const char *name);

static inline bool td_data_is_replayed(td_data_kind kind)
{
    return kind == TD_SNAPSHOT_DATA || kind == TD_JOURNAL_DATA;
}

/* Files that have been left alone for so long are taken to have no writer. */
#define TD_QUIET_SECONDS 120

/* Start it as zeros. */
typedef struct td_glance {
    uint64_t mark; /* it changes whenever a file does */
    double modified;
    bool locked, lock_unknown;
} td_glance;

void td_glance_add(td_glance *glance, const char *name, const struct stat *status);
bool td_glance_is_recent(const td_glance *glance);

/* False if it has no journal or snapshot, or cannot be read. */
bool td_glance_at_data_dir(const char *path, td_glance *glance);

#endif
