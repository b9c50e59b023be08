#include "disk/rest.h"

#include "disk/chunk.h"
#include "disk/files.h"

#define MOST_SIZE ((uint64_t)1 << 60)
#define MOST_CHUNK_ROWS ((int64_t)TD_CHUNK_LEAVES * TD_LEAF_ROWS)

/* NaN if rows vary. */
static double row_size_of(const td_spec *spec)
{
    if (spec->structure == TD_ARRAY) {
        int64_t elements = td_shape_element_count(&spec->shape);
        return elements < 0 || td_dtype_is_text(spec->dtype)
                   ? NAN
                   : (double)elements * (double)td_dtype_size(spec->dtype);
    }
    double size = 0;
    for (size_t i = 0; i < spec->count; i++) {
        size += row_size_of(&spec->members[i]);
    }
    return size;
}

static double mean_row_size(const td_rest *rest)
{
    double size = 0, rows = rest->streams ? (double)(rest->streams->end - rest->streams->first) : 0;
    for (size_t i = 0; i < rest->chunk_count; i++) {
        size += (double)rest->chunks[i].raw_size;
        rows += (double)rest->chunks[i].digest.rows;
    }
    for (size_t i = 0; rest->streams && i < rest->streams->count; i++) {
        size += (double)rest->streams->items[i].size;
    }
    return size / TD_MAX(rows, 1);
}

size_t td_rest_estimate(const td_rest *rest, const td_spec *spec, int64_t rows)
{
    double each = row_size_of(spec);
    return (size_t)TD_MIN((isnan(each) ? mean_row_size(rest) : each) * (double)rows,
                          (double)MOST_SIZE);
}

static bool chunk_is_sound(const td_chunk *chunk)
{
    const td_digest *digest = &chunk->digest;
    return digest->rows >= 1 && digest->rows <= MOST_CHUNK_ROWS && digest->finite >= 0 &&
           digest->finite <= digest->rows && digest->least_step <= digest->greatest_step &&
           digest->least_time <= digest->greatest_time &&
           digest->least_worker <= digest->greatest_worker && chunk->first >= -MOST_CHUNK_ROWS &&
           chunk->first <= INT64_MAX - MOST_CHUNK_ROWS && chunk->file != 0 &&
           td_file_is_pack(chunk->file) && chunk->offset <= MOST_SIZE && chunk->size <= MOST_SIZE &&
           chunk->raw_size <= MOST_SIZE && chunk->head_size >= td_head_size_for(1, 1) &&
           chunk->head_size <= chunk->size;
}

bool td_chunks_are_sound(const td_chunk *chunks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!chunk_is_sound(&chunks[i]) ||
            (i > 0 && chunks[i].first != td_chunk_end(&chunks[i - 1]))) {
            return false;
        }
    }
    return true;
}

static bool stream_is_sound(const td_streams *streams, const td_stream *stream)
{
    if (stream->size > MOST_SIZE || stream->last_bound < 0 ||
        stream->first_file > streams->file_count ||
        stream->file_count > streams->file_count - stream->first_file) {
        return false;
    }
    const td_stream_file *files = td_streams_files(streams) + stream->first_file;
    uint64_t filed = td_stream_filed_size(stream);
    for (size_t i = 0; i < stream->file_count; i++) {
        const td_stream_file *file = &files[i];
        bool is_last = i + 1 == stream->file_count;
        if (td_file_is_pack(file->id) || file->begin >= filed || file->capacity == 0 ||
            file->capacity > MOST_SIZE ||
            (file->begin | file->capacity) % TD_STREAM_FILE_UNIT != 0 ||
            (file->spent_at != INT64_MAX && file->begin + file->capacity > filed) ||
            (is_last ? file->begin + file->capacity < filed
                     : file->begin + file->capacity != file[1].begin)) {
            return false;
        }
    }
    return stream->file_count > 0 || filed % TD_STREAM_FILE_UNIT == 0;
}

bool td_streams_are_sound(const td_streams *streams, size_t size)
{
    bool sound = size >= sizeof *streams && size == td_streams_size(streams) &&
                 streams->count <= TD_STREAMS_MAX && streams->first >= 0 &&
                 streams->first < streams->end;
    for (size_t i = 0; sound && i < streams->count; i++) {
        const td_stream *stream = &streams->items[i];
        sound = stream_is_sound(streams, stream) &&
                (i == 0 || (stream->column > stream[-1].column &&
                            stream->first_file >= stream[-1].first_file + stream[-1].file_count));
    }
    return sound;
}
