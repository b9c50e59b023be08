/* Appends frames to one file. Changes are staged in memory, and leave as one frame in one write.
 * After a failed write or sync nothing more is written, since what the file holds is unknown. */
#ifndef TD_JOURNAL_APPENDER_H
#define TD_JOURNAL_APPENDER_H

#include "journal/directory.h"
#include "journal/encode.h"

/* Disk that is kept allocated past the end of a journal, and that only removals may use. */
#define TD_DISK_RESERVE TD_MIB

/* It may be moved by assignment. One thread uses it at a time. */
typedef struct td_appender {
    const td_directory *directory; /* NULL once it is closed */
    td_file_id id;
    int fd;
    bool published; /* it has its own name, and not that of an unfinished file */
    uint64_t salt;
    uint64_t size;     /* written */
    uint64_t reserved; /* writes below this offset will find room */
    uint64_t synced;   /* what the next frame will say */
    td_encoder staged;
    td_error failure; /* its code is TD_OK until a write or sync fails */
} td_appender;

/* Makes an unfinished file that holds a header. */
td_code td_appender_create(td_appender *file, const td_directory *directory, td_file_id id,
                           td_budget *budget, td_error *err);

/* Syncs it and gives it its name. A failure may leave it published, but not for certain. */
td_code td_appender_publish(td_appender *file, td_error *err);

/* Opens a file to carry on at `size`. */
td_code td_appender_resume(td_appender *file, const td_directory *directory, td_file_id id,
                           uint64_t salt, uint64_t size, td_budget *budget, td_error *err);

/* Removes the file if it is unfinished. Harmless on an appender that is zeroed or closed. */
void td_appender_close(td_appender *file);

/* Closes it but for its descriptor, which is returned. */
int td_appender_detach(td_appender *file);

/* Stages a change's journalled effects, and writes at once if they are large or the frame is full.
 * A refusal (`limit`, or `io`) leaves nothing of the change behind. */
td_code td_appender_stage(td_appender *file, const td_change *change, td_error *err);

/* Stages one effect, with no disk reserved for it. */
td_code td_appender_add(td_appender *file, const td_effect *effect, td_error *err);

static inline bool td_appender_has_staged(const td_appender *file)
{
    return td_encoder_size(&file->staged) > sizeof(td_frame_header);
}

static inline bool td_appender_failed(const td_appender *file)
{
    return file->failure.code != TD_OK;
}

/* Each of these first writes what is staged. */
td_code td_appender_flush(td_appender *file, td_error *err);
td_code td_appender_mark(td_appender *file, td_frame_kind kind, td_error *err);
td_code td_appender_sync(td_appender *file, td_error *err);

/* Makes sure of `size` more bytes of disk, if it has them free. */
td_code td_appender_reserve(td_appender *file, uint64_t size, td_error *err);

/* Sets what is reserved to `size`, as far as the disk allows. */
void td_appender_keep(td_appender *file, uint64_t size);

/* Writes all the pieces, which it uses up. On failure errno says why. */
bool td_write_pieces(int fd, struct iovec *pieces, size_t count, uint64_t offset);

#endif
