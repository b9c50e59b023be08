#include "base/backup_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/data_dir.h"
#include "base/files.h"
#include "base/random.h"

#define LIST_PATH TD_INCOMING_FOLDER "/" TD_INCOMING_LIST
#define LINEAGE_PREFIX "lineage-"

typedef struct settling {
    int top, rows, incoming;
    char *list; /* with a line feed before its first name too */
} settling;

static bool read_list(settling *self)
{
    struct stat status;
    int fd = openat(self->top, LIST_PATH, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return false;
    }
    bool read = fstat(fd, &status) == 0 && (self->list = calloc((size_t)status.st_size + 2, 1)) &&
                td_read_at(fd, self->list + 1, (size_t)status.st_size, 0);
    if (read) {
        self->list[0] = '\n';
    }
    close(fd);
    return read;
}

static bool move_in(int incoming, const char *name, void *context)
{
    const settling *self = context;
    td_data_kind kind = td_data_kind_of(name);
    return kind == TD_NOT_DATA ||
           renameat(incoming, name, td_data_is_replayed(kind) ? self->top : self->rows, name) == 0;
}

static bool remove_if_replaced(int top, const char *name, void *context)
{
    char line[NAME_MAX + sizeof "\n\n"];
    snprintf(line, sizeof line, "\n%s\n", name);
    return !td_data_is_replayed(td_data_kind_of(name)) ||
           strstr(((settling *)context)->list, line) || unlinkat(top, name, 0) == 0;
}

/* The list must be gone for good before a daemon makes files that it does not name. */
static bool settle(settling *self)
{
    self->rows = td_folder_open(self->top, TD_ROWS_FOLDER);
    self->incoming = self->rows < 0 ? -1 : td_folder_open(self->top, TD_INCOMING_FOLDER);
    return self->incoming >= 0 && read_list(self) &&
           td_folder_walk(self->incoming, move_in, self) &&
           td_folder_walk(self->top, remove_if_replaced, self) && td_folder_sync(self->rows) &&
           td_folder_sync(self->top) && unlinkat(self->top, LIST_PATH, 0) == 0 &&
           td_folder_sync(self->incoming);
}

td_code td_backup_settle(int folder, const char *path, td_error *err)
{
    if (!td_folder_has(folder, LIST_PATH)) {
        return TD_OK;
    }
    settling self = {.top = folder};
    td_code code = TD_OK;
    if (settle(&self)) {
        unlinkat(folder, TD_INCOMING_FOLDER, AT_REMOVEDIR);
    } else {
        code = td_fail(err, TD_ERR_IO,
                       "cannot move the backup in %s/" TD_INCOMING_FOLDER " into place: %s", path,
                       strerror(errno));
    }
    free(self.list);
    if (self.rows >= 0) {
        close(self.rows);
    }
    if (self.incoming >= 0) {
        close(self.incoming);
    }
    return code;
}

td_code td_backup_check_settled(int folder, const char *path, td_error *err)
{
    if (td_folder_has(folder, LIST_PATH)) {
        return td_fail(err, TD_ERR_IO,
                       "the backup in %s has yet to be moved into place. To finish that, run as "
                       "its owner: tensord --check --data-dir %s",
                       path, path);
    }
    return TD_OK;
}

td_lineage td_lineage_new(void)
{
    td_lineage made;
    snprintf(made.name, sizeof made.name, LINEAGE_PREFIX "%016" PRIx64, td_random_seed());
    return made;
}

bool td_is_lineage(const char *name)
{
    size_t prefix = strlen(LINEAGE_PREFIX), size = sizeof(td_lineage) - 1;
    return strlen(name) == size && strncmp(name, LINEAGE_PREFIX, prefix) == 0 &&
           strspn(name + prefix, "0123456789abcdef") == size - prefix;
}

static bool note_lineage(int folder, const char *name, void *context)
{
    (void)folder;
    if (td_is_lineage(name)) {
        memcpy(context, name, sizeof(td_lineage));
    }
    return true;
}

bool td_lineage_find(int folder, td_lineage *lineage)
{
    return td_folder_walk(folder, note_lineage, lineage);
}

bool td_folder_mark(int folder, const char *name)
{
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? errno == EEXIST : close(fd) == 0 && td_folder_sync(folder);
}
