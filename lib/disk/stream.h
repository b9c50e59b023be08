/* Reading and writing the streams of a large buffer. */
#ifndef TD_DISK_STREAM_H
#define TD_DISK_STREAM_H

#include "disk/checksum.h"
#include "disk/source.h"

/* It depends on where the block lies, so one that has moved, or was never written, does not pass.
 */
static inline uint64_t td_block_check(const char *block, uint64_t file, uint64_t index)
{
    return td_checksum_of(block, TD_BLOCK_SIZE) ^ (file + index * 0x9e3779b97f4a7c15);
}

/* NULL if there is none. */
const td_stream *td_streams_find(const td_streams *streams, uint32_t column);

/* The source's rows at rest, followed by `newer`. */
td_code td_streams_read(const td_source *source, td_fetch *fetch, const td_part *newer,
                        td_part *parts, td_error *err);

td_code td_streams_read_row(const td_source *source, td_fetch *fetch, int64_t position,
                            td_builder *builder, td_error *err);

/* Adds rows to `old`, which is NULL or ends where they start, and syncs them. Nothing that `old`
 * has is written again. `turns_over` asks for smaller files, since old rows go as new ones come.
 * The new streams are td_streams_size bytes of the fetch's budget. A failure leaves no new file. */
td_code td_streams_write(td_fetch *fetch, const td_streams *old, const td_rows_to_pack *rows,
                         bool turns_over, td_streams **made, td_error *err);

#endif
