#include "disk/io.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static void say_how_to_make_room(const char *other_way, td_error *err)
{
    td_error_append(err, ". To make room, delete buffers or runs (tensorctl rm), drain rows, or %s",
                    other_way);
    td_error_add_text(err, "limit", "disk");
}

void td_file_blame(const char *folder, const char *verb, const char *name, td_error *err)
{
    int cause = errno;
    td_error_set(err, TD_ERR_IO, "cannot %s %s/%s: %s", verb, folder, name, strerror(cause));
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG) {
        say_how_to_make_room(
            cause == EFBIG ? "raise the limit on a file's size" : "free space on that disk", err);
    }
}

void td_blame_disk_limit(const char *folder, uint64_t limit, bool is_max_disk, td_error *err)
{
    td_error_set(err, TD_ERR_IO, "no room in %s: %s %" PRIu64 " bytes%s", folder,
                 is_max_disk ? "max_disk is" : "with no max_disk it may take", limit,
                 is_max_disk ? "" : ", to leave the last of its disk to others");
    say_how_to_make_room(is_max_disk ? "raise --max-disk" : "free space on that disk", err);
    td_error_add_number(err, "max", (int64_t)TD_MIN(limit, (uint64_t)INT64_MAX));
}

bool td_error_is_full_disk(const td_error *err)
{
    const char *limit = td_error_text(err, "limit");
    return limit && strcmp(limit, "disk") == 0;
}
