#include <fcntl.h>
#include <unistd.h>

#include "disk/folder.h"
#include "disk/stream.h"

#define STAGED_BLOCKS ((size_t)128)

/* A new file takes this part of what its stream holds. Few files can be mapped in one response, but
 * a file's room comes back only when its last row has gone. */
#define GROWING_PART 4
#define TURNING_PART 8

typedef struct writing {
    td_fetch *fetch;
    td_stream *stream;
    td_stream_file *files; /* this stream's */
    uint64_t capacity;     /* for a new file */
    int fd;                /* of the last file, or -1 */
    char *staged;          /* starts with the stream's tail */
    uint64_t filed;
} writing;

static td_code close_file(writing *to, td_code code, td_error *err)
{
    if (to->fd >= 0) {
        if (code == TD_OK && fdatasync(to->fd) != 0) {
            code = td_disk_fail(to->fetch->disk, "sync", to->files[to->stream->file_count - 1].id,
                                err);
        }
        close(to->fd);
        to->fd = -1;
    }
    return code;
}

static td_code open_file(writing *to, td_stream_file **opened, td_error *err)
{
    const td_disk *disk = to->fetch->disk;
    td_stream_file *file = to->files + to->stream->file_count;
    if (to->stream->file_count > 0 && to->filed < file[-1].begin + file[-1].capacity) {
        *opened = file - 1;
        return to->fd >= 0 ? TD_OK : td_disk_open_to_extend(disk, file[-1].id, &to->fd, err);
    }
    TD_TRY(close_file(to, TD_OK, err));
    *file = (td_stream_file){.begin = to->filed, .capacity = to->capacity, .spent_at = INT64_MAX};
    TD_TRY(td_disk_create(disk, TD_COLUMN_FILE, &file->id, &to->fd, err));
    to->stream->file_count++;
    *opened = file;
    return TD_OK;
}

static td_code write_blocks(writing *to, const char *data, size_t count, td_error *err)
{
    while (count > 0) {
        td_stream_file *file = NULL;
        TD_TRY(open_file(to, &file, err));
        uint64_t first = (to->filed - file->begin) / TD_BLOCK_SIZE, checks[STAGED_BLOCKS];
        size_t blocks = TD_MIN(count, file->capacity / TD_BLOCK_SIZE - first),
               size = blocks * TD_BLOCK_SIZE;
        for (size_t i = 0; i < blocks; i++) {
            checks[i] = td_block_check(data + i * TD_BLOCK_SIZE, file->id, first + i);
        }
        uint64_t offset = td_stream_file_data_offset(file) + first * TD_BLOCK_SIZE;
        if (!td_write_at(to->fd, data, size, offset) ||
            !td_write_at(to->fd, checks, blocks * sizeof *checks, first * sizeof *checks)) {
            return td_disk_fail(to->fetch->disk, "write", file->id, err);
        }
        /* Much left for one last sync would hold up the journal's own. */
        sync_file_range(to->fd, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
        to->filed += size;
        data += size;
        count -= blocks;
    }
    return TD_OK;
}

static td_code write_part(writing *to, bool bounds, td_part part, td_error *err)
{
    td_stream *stream = to->stream;
    const int64_t *at = (const int64_t *)part.data;
    if (bounds && at[part.size / TD_BOUND] - at[0] > INT64_MAX - stream->last_bound) {
        return td_fail(err, TD_ERR_LIMIT, "its ragged rows have too many elements to count");
    }
    memcpy(to->staged, stream->tail, TD_BLOCK_SIZE);
    for (size_t done = 0, size = 0; done < part.size; done += size) {
        size_t held = stream->size - to->filed;
        size = TD_MIN(part.size - done, STAGED_BLOCKS * TD_BLOCK_SIZE - held);
        if (bounds) {
            stream->last_bound =
                td_bounds_continue((int64_t *)(to->staged + held), stream->last_bound,
                                   (td_part){part.data + done, size});
        } else {
            memcpy(to->staged + held, part.data + done, size);
        }
        stream->size += size;
        size_t whole = (held + size) / TD_BLOCK_SIZE;
        TD_TRY(write_blocks(to, to->staged, whole, err));
        memmove(to->staged, to->staged + whole * TD_BLOCK_SIZE, stream->size - to->filed);
    }
    memset(stream->tail, 0, TD_BLOCK_SIZE);
    memcpy(stream->tail, to->staged, stream->size - to->filed);
    return TD_OK;
}

/* The first of the new rows, or their end, whose bytes start `offset` or more into their part. */
static int64_t find_row(const td_rows_to_pack *rows, size_t column, uint64_t offset, td_part *slice)
{
    int64_t low = 0, high = rows->count + 1;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        td_parts_slice(rows->forms, rows->parts, 0, middle, slice);
        if (slice[column].size < offset) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > rows->count ? INT64_MAX : rows->first + low;
}

static td_code write_stream(writing *to, const td_rows_to_pack *rows, size_t column, size_t part_of,
                            td_part *slice, td_error *err)
{
    td_stream *stream = to->stream;
    bool bounds = rows->forms.items[column].bounds;
    uint64_t begin = stream->size - (bounds ? TD_BOUND : 0);
    to->filed = td_stream_filed_size(stream);
    uint64_t held = stream->size + rows->parts[column].size -
                    (stream->file_count ? to->files[0].begin : to->filed);
    to->capacity = td_round_up(held / part_of + 1, TD_STREAM_FILE_UNIT);
    TD_TRY(close_file(to, write_part(to, bounds, rows->parts[column], err), err));
    for (td_stream_file *file = to->files; file < to->files + stream->file_count; file++) {
        uint64_t end = file->begin + file->capacity;
        if (file->spent_at == INT64_MAX) {
            file->spent_at = find_row(rows, column, end - TD_MIN(begin, end), slice);
        }
    }
    return TD_OK;
}

static void remove_new_files(const td_disk *disk, const td_streams *made, const td_streams *old)
{
    for (const td_stream *stream = made->items; stream < made->items + made->count; stream++) {
        const td_stream *before = old ? td_streams_find(old, (uint32_t)stream->column) : NULL;
        for (size_t i = before ? before->file_count : 0; i < stream->file_count; i++) {
            td_disk_remove(disk, td_streams_files(made)[stream->first_file + i].id);
        }
    }
}

td_code td_streams_write(td_fetch *fetch, const td_streams *old, const td_rows_to_pack *rows,
                         bool turns_over, td_streams **made, td_error *err)
{
    size_t count = rows->forms.count, part_of = turns_over ? TURNING_PART : GROWING_PART;
    size_t most_files = (old ? old->file_count : 0) + count * (part_of + 1);
    td_streams *streams = td_arena_zeroed(fetch->arena, 1, td_streams_size_for(count, most_files));
    td_part *slice = TD_ARENA_NEW(fetch->arena, td_part, count);
    char *staged = td_scratch_reserve(&fetch->encoded, fetch->arena, STAGED_BLOCKS * TD_BLOCK_SIZE);
    if (!streams || !slice || !staged) {
        return td_fail_memory(err);
    }
    *streams =
        (td_streams){old ? old->first : rows->first, rows->first + rows->count, (uint32_t)count, 0};
    td_code code = TD_OK;
    for (size_t i = 0; code == TD_OK && i < count; i++) {
        const td_column_form *form = &rows->forms.items[i];
        const td_stream *before = old ? td_streams_find(old, form->id) : NULL;
        writing to = {fetch, &streams->items[i], td_streams_files(streams) + streams->file_count,
                      .fd = -1, .staged = staged};
        if (before) {
            *to.stream = *before;
            memcpy(to.files, td_streams_files(old) + before->first_file,
                   before->file_count * sizeof *to.files);
        } else {
            *to.stream = (td_stream){.column = form->id, .size = form->bounds ? TD_BOUND : 0};
        }
        to.stream->first_file = streams->file_count;
        code = write_stream(&to, rows, i, part_of, slice, err);
        streams->file_count += to.stream->file_count;
    }
    code = code == TD_OK ? td_disk_sync_folder(fetch->disk, err) : code;
    if (code == TD_OK && (*made = td_alloc(fetch->budget, td_streams_size(streams)))) {
        memcpy(*made, streams, td_streams_size(streams));
    } else {
        code = code == TD_OK ? td_fail_memory(err) : code;
        remove_new_files(fetch->disk, streams, old);
    }
    return code;
}
