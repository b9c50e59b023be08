/* The headers of files and frames, as docs/journal-format.md describes them. */
#ifndef TD_JOURNAL_FORMAT_H
#define TD_JOURNAL_FORMAT_H

#include "base/process.h"
#include "store/effect.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers go to disk as they stand");

/* Files are written in this format, and read in any from the first on. */
#define TD_FORMAT 2
#define TD_FIRST_FORMAT 1
#define TD_MAGIC "tensord\n"

typedef enum td_file_kind {
    TD_FILE_SNAPSHOT = 1, /* the state from which the journal of the same number starts */
    TD_FILE_JOURNAL = 2,
} td_file_kind;

typedef struct td_file_id {
    td_file_kind kind;
    uint64_t number;
} td_file_id;

typedef struct td_file_header {
    char magic[8];
    uint32_t format, kind;
    uint64_t number;
    uint64_t salt; /* random, so that no other file's frames pass for this one's */
    uint64_t check;
} td_file_header;

td_file_header td_file_header_make(td_file_id id, uint64_t salt);
td_file_header td_file_header_in(uint32_t format, td_file_id id, uint64_t salt);

typedef enum td_frame_kind {
    TD_FRAME_EFFECTS = 1, /* those of whole changes */
    TD_FRAME_SYNCED = 2,  /* only there to carry a new synced offset */
    TD_FRAME_START = 3,   /* the boot id of the daemon that wrote what follows */
    TD_FRAME_STOP = 4,    /* a clean stop */
    TD_FRAME_END = 5,     /* the file is complete, and the next one exists */
} td_frame_kind;

typedef struct td_frame_header {
    uint64_t kind_and_size; /* the kind in the low byte, and the body's size above it */
    uint64_t synced;        /* if not 0: earlier files, and this one below this offset, were */
    uint64_t body_check;
    uint64_t check; /* td_frame_digest ^ the file's salt */
} td_frame_header;

static inline td_frame_kind td_frame_kind_of(const td_frame_header *header)
{
    return (td_frame_kind)(header->kind_and_size & 0xff);
}

static inline uint64_t td_frame_size_of(const td_frame_header *header)
{
    return header->kind_and_size >> 8;
}

/* It depends on where the frame lies, so a frame that has moved is no frame. */
uint64_t td_frame_digest(const td_frame_header *header, uint64_t offset);

/* In a body, this comes in place of an effect's type, before the time of those that follow. */
#define TD_TIME_TAG 0

/* In place of a dtype: a tuple or record. */
#define TD_MEMBERS_TAG 0

/* Set in the number that holds an array's rank. */
#define TD_RANK_HAS_LAYOUT 0x80

typedef enum td_spec_flag {
    TD_SPEC_GUESSED = 1,
    TD_SPEC_HAS_NAMES = 2,
    TD_SPEC_HAS_LAYOUT = 4,
} td_spec_flag;

#endif
