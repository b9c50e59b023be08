/* Finds and checks the frames of one file. */
#ifndef TD_JOURNAL_READER_H
#define TD_JOURNAL_READER_H

#include "journal/directory.h"

/* {.id, .data, .size} reads from memory. */
typedef struct td_reader {
    td_file_id id;
    const char *data;
    uint64_t size;
    uint64_t salt;   /* set by td_reader_check_header or td_reader_guess_salt */
    uint32_t format; /* set if the header is good */

    const td_directory *directory; /* NULL unless `data` is a mapping */
    uint64_t loaded, dropped;      /* between them, the mapping's pages are present */
    bool unreadable;               /* the disk failed, so frames that seem bad may not be */
} td_reader;

td_code td_reader_open(td_reader *reader, const td_directory *directory, td_file_id id,
                       td_error *err);

/* Fails with `io` if a part could not be read, and otherwise returns `code`. */
td_code td_reader_close(td_reader *reader, td_code code, td_error *err);

typedef enum td_header_state {
    TD_HEADER_GOOD,
    TD_HEADER_CUT,
    TD_HEADER_DAMAGED,
    TD_HEADER_NEWER,
} td_header_state;

/* Unless it is good, `err` says what is wrong. */
td_header_state td_reader_check_header(td_reader *reader, td_error *err);

/* Fails if any of the files is of a later format. */
td_code td_check_formats(const td_directory *directory, const td_file_list *listing, td_error *err);

/* For a file with no header: takes the salt on which two frames in a row agree. */
bool td_reader_guess_salt(td_reader *reader);

typedef struct td_frame {
    td_frame_kind kind;
    uint64_t synced;
    td_str body;
    uint64_t end; /* where the next one starts */
} td_frame;

/* False unless a whole, sound frame starts at `offset`. */
bool td_reader_frame(td_reader *reader, uint64_t offset, td_frame *frame);

/* Whether all that is left from `offset` on is the start of one frame. */
bool td_reader_ends_within_frame(td_reader *reader, uint64_t offset);

/* The offset of the first sound header from `offset` on, or the file's size. The frame's body is
 * left out, and its end is at most the file's. */
uint64_t td_reader_find(td_reader *reader, uint64_t offset, td_frame *frame);

/* Whether it holds more than a journal that was made and never used. */
static inline bool td_reader_was_used(const td_reader *reader)
{
    return reader->size > sizeof(td_file_header) + sizeof(td_frame_header) + TD_BOOT_ID_SIZE;
}

#endif
