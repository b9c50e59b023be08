/* Where an entry's rows lie at rest. The journal stores chunks and streams as they stand, and
 * docs/journal-format.md describes the files. */
#ifndef TD_DISK_REST_H
#define TD_DISK_REST_H

#include "base/data_dir.h"
#include "query/digest.h"
#include "tensor/spec.h"

/* Consecutive rows in a pack file: the compressed columns of each leaf, and then a head. */
typedef struct td_chunk {
    int64_t first;    /* its first row's position, which may be of one that has gone */
    td_digest digest; /* of a buffer, only `rows`; they may end before the head's last leaf */
    uint64_t file, offset, size;
    uint64_t head_size, head_check;
    uint64_t raw_size; /* of its rows in memory */
} td_chunk;

#define TD_CHUNK_LEAVES 32

/* A read decodes whole leaves, so only one of a single row is larger than this. */
#define TD_LEAF_SIZE (256 * TD_KIB)

static inline int64_t td_chunk_end(const td_chunk *chunk)
{
    return chunk->first + chunk->digest.rows;
}

/* One stretch of a stream. */
typedef struct td_stream_file {
    uint64_t id;
    uint64_t begin, capacity; /* bytes of the stream; multiples of TD_STREAM_FILE_UNIT */
    int64_t spent_at; /* no row from this position on needs it; INT64_MAX if not yet known */
} td_stream_file;

#define TD_STREAM_FILE_UNIT TD_MIB

/* One column of a large buffer, as raw bytes that only grow at the end. A row is found by counting
 * back from that end, since rows that have gone may have had another shape. */
typedef struct td_stream {
    uint64_t column; /* its td_column_form's id */
    uint64_t size;
    int64_t last_bound;
    uint32_t first_file, file_count;
    char tail[TD_BLOCK_SIZE]; /* the bytes past the last whole block, which are in no file yet */
} td_stream;

/* One allocation: this, the streams, and then their files. */
typedef struct td_streams {
    int64_t first, end; /* the positions of the rows that were written to them */
    uint32_t count, file_count;
    td_stream items[];
} td_streams;

/* As many as one response can map. */
#define TD_STREAMS_MAX 64

static inline td_stream_file *td_streams_files(const td_streams *streams)
{
    return (td_stream_file *)(streams->items + streams->count);
}

static inline size_t td_streams_size_for(size_t count, size_t file_count)
{
    return sizeof(td_streams) + count * sizeof(td_stream) + file_count * sizeof(td_stream_file);
}

static inline size_t td_streams_size(const td_streams *streams)
{
    return td_streams_size_for(streams->count, streams->file_count);
}

static inline uint64_t td_stream_filed_size(const td_stream *stream)
{
    return stream->size / TD_BLOCK_SIZE * TD_BLOCK_SIZE;
}

/* A column file starts with its checksums. Its data follows, on a page of any size. */
static inline uint64_t td_stream_file_data_offset(const td_stream_file *file)
{
    return td_round_up(file->capacity / TD_BLOCK_SIZE * sizeof(uint64_t), 64 * TD_KIB);
}

/* The bytes of data that a file of this stream has so far. */
static inline uint64_t td_stream_file_used(const td_stream *stream, const td_stream_file *file)
{
    return TD_MIN(td_stream_filed_size(stream) - file->begin, file->capacity);
}

/* The newest row of a metric's chunks, for `runs`. */
typedef struct td_last_row {
    int64_t step;
    double value;
} td_last_row;

/* Either chunks or streams, up to the position `end`. */
typedef struct td_rest {
    int64_t end;
    const td_chunk *chunks;
    size_t chunk_count;
    const td_streams *streams;
} td_rest;

/* The first chunk that ends past this position, or the count. */
static inline size_t td_rest_find_chunk(const td_rest *rest, int64_t position)
{
    size_t low = 0, high = rest->chunk_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (td_chunk_end(&rest->chunks[middle]) <= position) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* About the bytes of that many of its rows, in memory. It is exact unless rows vary in size. */
size_t td_rest_estimate(const td_rest *rest, const td_spec *spec, int64_t rows);

/* For what a journal gives back: whether the numbers are safe to compute with. */
bool td_chunks_are_sound(const td_chunk *chunks, size_t count);
bool td_streams_are_sound(const td_streams *streams, size_t size);

#endif
