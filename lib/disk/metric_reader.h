/* A metric's rows as a tree of digests: its chunks, and then the leaves that are in memory. */
#ifndef TD_DISK_METRIC_READER_H
#define TD_DISK_METRIC_READER_H

#include "disk/source.h"
#include "query/series.h"

typedef struct td_source_reader {
    td_metric_reader reader;
    const td_source *source;
    td_fetch *fetch;
    size_t chunk_count;
    td_memory_reader memory;

    td_chunk_head head; /* of the open chunk, of which the first `skipped` leaves have gone */
    size_t skipped;
    td_digest digests[TD_CHUNK_LEAVES];
    struct td_leaf_columns *columns;

    /* Values of one element are read as scalars. Their digests leave them out, so none is given. */
    td_dtype widened_from;     /* TD_DTYPE_UNKNOWN for all others */
    const char *narrow_values; /* of the rows that `memory` reads */
} td_source_reader;

/* With no fetch, whatever needs the disk fails with TD_NEEDS_DISK. The source has all of the
 * metric's members, and ends where the entry did. */
td_code td_source_reader_start(td_source_reader *self, const td_source *source, td_fetch *fetch,
                               td_arena *arena, td_error *err);

#define TD_NEEDS_DISK TD_ERR_TIMEOUT

typedef enum td_verdict {
    TD_PASS_OVER,
    TD_LOOK_INSIDE,
    TD_STOP,
} td_verdict;

/* Goes through a metric from one end, and reads only the leaves whose digests do not suffice. */
typedef struct td_visitor td_visitor;
struct td_visitor {
    td_verdict (*on_digest)(td_visitor *visitor, const td_digest *digest, int64_t first);
    td_verdict (*on_rows)(td_visitor *visitor, const td_metric_rows *rows, int64_t first);
    unsigned members; /* that `on_rows` reads */
    bool backward;
};

td_code td_source_visit(const td_source *source, td_fetch *fetch, td_arena *arena,
                        td_visitor *visitor, td_error *err);

#endif
