/* A data directory: its lock, and the names of its files. Once it is open, any thread may use it.
 */
#ifndef TD_JOURNAL_DIRECTORY_H
#define TD_JOURNAL_DIRECTORY_H

#include <errno.h>
#include <limits.h>

#include "base/dir_lock.h"
#include "disk/io.h"
#include "journal/format.h"

typedef struct td_directory {
    int fd;
    td_dir_lock lock;
    char path[PATH_MAX];
    char boot_id[TD_BOOT_ID_SIZE + 1]; /* empty if the system does not tell */
} td_directory;

/* Makes the directory if it is missing. Fails with `exists` if another process has it open. */
td_code td_directory_open(td_directory *directory, const char *path, td_error *err);
td_code td_directory_open_unlocked(td_directory *directory, const char *path, td_error *err);
void td_directory_close(td_directory *directory);

td_code td_directory_sync(const td_directory *directory, td_error *err);
bool td_directory_can_sync(const td_directory *directory);

static inline bool td_errno_says_gone(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ESTALE;
}

/* False if the directory's path and `name` are known not to lead to this open file. It uses nothing
 * of the directory but its path, which never changes. */
bool td_directory_has(const td_directory *directory, const char *name, int fd);

/* Fails with `io` unless its path still leads to it, and to its lock. */
td_code td_directory_check_place(const td_directory *directory, td_error *err);
td_code td_directory_fail_gone(const td_directory *directory, const char *name, td_error *err);

typedef struct td_file_name {
    char text[80];
} td_file_name;

#define TD_UNFINISHED ".tmp"

td_file_name td_file_name_of(td_file_id id, const char *suffix);

#define td_directory_fail(directory, verb, name, err)                                              \
    (td_file_blame((directory)->path, verb, name, err), TD_ERR_IO)

/* The files that count, in the order of replay: the newest snapshot, and the journals from it on.
 */
typedef struct td_file_list {
    td_file_id *files;
    size_t count, capacity;
} td_file_list;

td_code td_directory_list(const td_directory *directory, td_file_list *listing, td_error *err);
void td_file_list_free(td_file_list *listing);

/* Removes files that are unfinished or numbered below `number`. Any that stays does no harm. */
void td_directory_prune(const td_directory *directory, uint64_t number);
void td_directory_remove(const td_directory *directory, td_file_id id, const char *suffix);

/* `stem`, a dash, and the lowest number that makes the name of no file. */
td_file_name td_directory_unused_name(const td_directory *directory, const char *stem);

#endif
