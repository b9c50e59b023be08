/* Appends frames to one file. Changes are staged in memory, and leave as one frame in one write.
 * After a failed write or sync nothing more is written, since what the file holds is unknown. */
#ifndef TD_JOURNAL_OUTFILE_H
#define TD_JOURNAL_OUTFILE_H

#include "journal/directory.h"
#include "journal/encode.h"
#include "journal/space.h"

/* Disk that is kept allocated past the end of a journal, and that only removals may use. It is
 * `size`, and grows with what is staged up to `most`. */
typedef struct td_reserve {
    uint64_t size, most;
} td_reserve;

/* The least reserve, and a new file's. */
#define TD_DISK_RESERVE TD_MIB

/* A limit other than the disk's own, which is asked before more than the reserve is allocated. */
typedef struct td_gate {
    td_code (*admit)(void *context, td_space space, uint64_t growth, td_error *err); /* or NULL */
    void *context;
    uint64_t most_growth; /* that is allocated before it is needed */
} td_gate;

/* It may be moved by assignment. One thread uses it at a time. */
typedef struct td_outfile {
    const td_directory *directory; /* NULL once it is closed */
    td_file_id id;
    int fd;
    bool published; /* it has its own name, and not that of an unfinished file */
    uint64_t salt;
    uint64_t size;     /* written */
    uint64_t reserved; /* writes below this offset will find room */
    uint64_t synced;   /* what the next frame will say */
    td_reserve reserve;
    td_gate gate;
    bool cramped; /* when it last needed room, the disk had little more than that */
    td_encoder staged;
    td_error failure; /* its code is TD_OK until a write or sync fails */
} td_outfile;

/* Makes an unfinished file that holds a header. */
td_code td_outfile_create(td_outfile *file, const td_directory *directory, td_file_id id,
                          td_budget *budget, td_error *err);

/* Syncs it and gives it its name. A failure may leave it published, but not for certain. */
td_code td_outfile_publish(td_outfile *file, td_error *err);

/* Opens a file to carry on at `size`. */
td_code td_outfile_resume(td_outfile *file, const td_directory *directory, td_file_id id,
                          uint64_t salt, uint64_t size, td_budget *budget, td_error *err);

/* Removes the file if it is unfinished. Harmless on a file that is zeroed or closed. */
void td_outfile_close(td_outfile *file);

/* Closes it but for its descriptor, which is returned. */
int td_outfile_detach(td_outfile *file);

/* Stages a change's journalled effects, and writes at once if they are large or the frame is full.
 * A refusal (`limit`, or `io`) leaves nothing of the change behind. */
td_code td_outfile_stage(td_outfile *file, const td_change *change, td_error *err);

/* Stages one effect, with no disk reserved for it. */
td_code td_outfile_add(td_outfile *file, const td_effect *effect, td_error *err);

static inline bool td_outfile_has_staged(const td_outfile *file)
{
    return td_encoder_size(&file->staged) > sizeof(td_frame_header);
}

static inline bool td_outfile_failed(const td_outfile *file)
{
    return file->failure.code != TD_OK;
}

/* Each of these first writes what is staged. */
td_code td_outfile_flush(td_outfile *file, td_error *err);
td_code td_outfile_mark(td_outfile *file, td_frame_kind kind, td_error *err);
td_code td_outfile_sync(td_outfile *file, td_error *err);

/* Makes sure of `size` more bytes of disk, if it has them free. */
td_code td_outfile_reserve(td_outfile *file, uint64_t size, td_error *err);

static inline uint64_t td_outfile_room(const td_outfile *file)
{
    return file->reserved - TD_MIN(file->size, file->reserved);
}

/* Gives back all that is allocated past its end. */
void td_outfile_release(td_outfile *file);

/* Sets what is reserved to `size`, as far as the disk allows. */
void td_outfile_keep(td_outfile *file, uint64_t size);

#endif
