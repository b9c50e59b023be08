/* The files that hold rows at rest, in the folder `rows` of a data directory. Each has a random id,
 * and is kept while anything refers to it. Only the functions that take a const td_disk may be
 * called from threads other than the store's. */
#ifndef TD_DISK_FILES_H
#define TD_DISK_FILES_H

#include <limits.h>
#include <stdatomic.h>

#include "base/data_dir.h"
#include "base/list.h"
#include "base/table.h"
#include "disk/io.h"

typedef struct td_disk_file {
    td_table_link link;
    td_list list_link; /* among those in use, or the unused */
    uint64_t id;
    size_t references;
    size_t backups; /* of those, the ones that only wait to copy it */
    uint64_t size;
    uint64_t blocks, end;           /* of a column file: how many count, and where they end */
    uint64_t live;                  /* of a pack: the bytes of the chunks that entries hold */
    uint64_t ticket;                /* once it is unused: 0 until the daemon has noted when */
    bool being_emptied, unreadable; /* of a pack; see store/tidy.c */
    bool missing;                   /* see disk/folder.h */
} td_disk_file;

typedef struct td_disk {
    char path[PATH_MAX];
    _Atomic int folder; /* or -1; see disk/folder.h */
    td_budget *budget;
    td_table table;
    td_list files, unused;
    uint64_t size, pack_size; /* of them all, in whole blocks */
    bool read_only;           /* no file is made or written */
    bool packs_changed;       /* since they were last looked over for waste */
    size_t lead;              /* see td_store_limit_unwritten */

    /* Nameless files, what they may take in all, and the limit that this follows from. */
    _Atomic uint64_t scratch, most_scratch, limit;
    _Atomic bool limit_is_max_disk;
} td_disk;

/* An id's lowest bit says what the file holds. */
typedef enum td_disk_file_kind {
    TD_PACK_FILE,
    TD_COLUMN_FILE
} td_disk_file_kind;

static inline bool td_file_is_pack(uint64_t id)
{
    return (id & 1) == TD_PACK_FILE;
}

typedef struct td_disk_name {
    char text[24];
} td_disk_name;

td_disk_name td_disk_name_of(uint64_t id);

/* `data_dir` is NULL for a store that has none. */
bool td_disk_init(td_disk *disk, const char *data_dir, td_budget *budget);
void td_disk_free(td_disk *disk);

/* NULL if nothing has referred to it. */
td_disk_file *td_disk_find(td_disk *disk, uint64_t id);

/* The same by its name. */
td_disk_file *td_disk_find_named(td_disk *disk, const char *name);

/* Adds a reference. NULL when memory has run out, which a file that is in use never needs. */
td_disk_file *td_disk_use(td_disk *disk, uint64_t id);

/* The same for a file that has just been written. Without memory it stays until the next start. */
td_disk_file *td_disk_adopt(td_disk *disk, uint64_t id, uint64_t size);

void td_disk_release(td_disk *disk, td_disk_file *file);
void td_disk_resize(td_disk *disk, td_disk_file *file, uint64_t size);

/* For an unused file that has been removed. */
void td_disk_forget(td_disk *disk, td_disk_file *file);

/* After a replay: learns the sizes of packs, and with `remove`, removes each file that is not in
 * use. */
td_code td_disk_survey(td_disk *disk, bool remove, td_error *err);

td_code td_disk_open(const td_disk *disk, uint64_t id, int flags, int *fd, td_error *err);
td_code td_disk_create(const td_disk *disk, td_disk_file_kind kind, uint64_t *id, int *fd,
                       td_error *err);
void td_disk_remove(const td_disk *disk, uint64_t id);

/* For a nameless file. A claim that passes the directory's limit fails with `io`. */
td_code td_disk_claim_scratch(const td_disk *disk, uint64_t size, td_error *err);
void td_disk_return_scratch(const td_disk *disk, uint64_t size);

static inline void td_disk_limit_scratch(td_disk *disk, uint64_t most, uint64_t limit,
                                         bool is_max_disk)
{
    atomic_store_explicit(&disk->most_scratch, most, memory_order_relaxed);
    atomic_store_explicit(&disk->limit, limit, memory_order_relaxed);
    atomic_store_explicit(&disk->limit_is_max_disk, is_max_disk, memory_order_relaxed);
}

/* So that new files outlast a power cut. */
td_code td_disk_sync_folder(const td_disk *disk, td_error *err);

/* Both fail with `io` and the file's name: the first with what errno says. */
#define td_disk_fail(disk, verb, id, err)                                                          \
    (td_file_blame((disk)->path, verb, td_disk_name_of(id).text, err), TD_ERR_IO)
#define td_disk_fail_damaged(disk, id, offset, err)                                                \
    (td_disk_blame_damage(disk, id, offset, err), TD_ERR_IO)
void td_disk_blame_damage(const td_disk *disk, uint64_t id, uint64_t offset, td_error *err);

#endif
