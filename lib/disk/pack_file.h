/* Writing a pack file: the chunks of any number of entries. Once finished, it never changes. */
#ifndef TD_DISK_PACK_FILE_H
#define TD_DISK_PACK_FILE_H

#include "base/bytes.h"
#include "disk/chunk.h"

/* {.fetch = f} is empty, and has no file until it needs one. */
typedef struct td_pack_file {
    td_fetch *fetch;
    uint64_t id, size; /* `id` is 0 while there is no file */
    int fd;
    td_scratch pending, head;
    size_t pending_size;
    td_error failure; /* of a write, which spoils all of the file */
} td_pack_file;

typedef enum td_row_kind {
    TD_BUFFER_ROWS,
    TD_METRIC_ROWS,
    TD_SCALAR_METRIC_ROWS,
} td_row_kind;

/* Of a metric's parts, which are aligned. */
static inline td_metric_rows td_metric_rows_of(const td_part *parts, td_row_kind kind)
{
    return (td_metric_rows){(const int64_t *)parts[0].data, (const double *)parts[1].data,
                            (const int32_t *)parts[2].data,
                            kind == TD_SCALAR_METRIC_ROWS ? (const double *)parts[3].data : NULL,
                            parts[0].size / sizeof(int64_t)};
}

static inline td_last_row td_last_row_of(td_metric_rows rows)
{
    return (td_last_row){rows.steps[rows.count - 1], rows.values ? rows.values[rows.count - 1] : 0};
}

typedef struct td_rows_to_pack {
    td_column_forms forms;
    td_row_kind kind;
    const td_part *parts;
    int64_t first, count;
} td_rows_to_pack;

/* Appends a td_chunk to `chunks` for each that it makes. */
td_code td_pack_file_add(td_pack_file *pack, const td_rows_to_pack *rows, td_bytes *chunks,
                         td_error *err);

/* Moves a chunk here from another file, as it is: any damage to it stays for a read to find. */
td_code td_pack_file_move(td_pack_file *pack, td_chunk *chunk, td_error *err);

/* Writes what is pending, and resets the fetch. */
td_code td_pack_file_next(td_pack_file *pack, td_error *err);

/* Syncs and closes it. After a failure it is removed, and none of its chunks is any good. */
td_code td_pack_file_finish(td_pack_file *pack, td_error *err);

#endif
