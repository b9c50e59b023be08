/* A data directory: its lock, and the names of its files. Once it is open, any thread may use it.
 */
#ifndef TD_JOURNAL_DIRECTORY_H
#define TD_JOURNAL_DIRECTORY_H

#include <limits.h>

#include "base/error.h"
#include "journal/format.h"

typedef struct td_directory {
    int fd, lock;
    char path[PATH_MAX];
    char boot_id[TD_BOOT_ID_SIZE + 1]; /* empty if the system does not tell */
} td_directory;

/* Makes the directory if it is missing. Fails with `exists` if another process has it open. */
td_code td_directory_open(td_directory *directory, const char *path, td_error *err);
void td_directory_close(td_directory *directory);

td_code td_directory_sync(const td_directory *directory, td_error *err);

typedef struct td_file_name {
    char text[80];
} td_file_name;

#define TD_UNFINISHED ".tmp"

td_file_name td_file_name_of(td_file_id id, const char *suffix);

/* Fails with `io`: "cannot VERB PATH/NAME: ", and what errno says. */
#define td_directory_fail(directory, verb, name, err)                                              \
    (td_directory_blame(directory, verb, name, err), TD_ERR_IO)
void td_directory_blame(const td_directory *directory, const char *verb, const char *name,
                        td_error *err);

/* The files that count, in the order of replay: the newest snapshot, and the journals from it on.
 */
typedef struct td_listing {
    td_file_id *files;
    size_t count, capacity;
} td_listing;

td_code td_directory_list(const td_directory *directory, td_listing *listing, td_error *err);
void td_listing_free(td_listing *listing);

/* Removes files that are unfinished or numbered below `number`. Any that stays does no harm. */
void td_directory_prune(const td_directory *directory, uint64_t number);
void td_directory_remove(const td_directory *directory, td_file_id id, const char *suffix);

/* `stem`, a dash, and the lowest number that makes the name of no file. */
td_file_name td_directory_unused_name(const td_directory *directory, const char *stem);

#endif
