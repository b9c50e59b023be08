#include "disk/scan.h"

#include <errno.h>

#include "disk/stream.h"

#define BLOCKS_AT_ONCE ((size_t)64)

typedef struct scanning {
    const td_source *source;
    td_fetch *fetch;
    td_row_scan *scan;
    td_loss loss; /* held back, since the next rows may join it */
    td_error *trouble;
} scanning;

/* A file that is there but does not open is not known to be damaged, so that ends the scan. */
static bool can_open(const scanning *self, uint64_t file)
{
    int fd = -1;
    td_error failure;
    if (td_fetch_open(self->fetch, file, &fd, &failure) == TD_OK) {
        return true;
    }
    if (errno != ENOENT) {
        *self->trouble = failure;
    }
    return false;
}

static void tell_loss(scanning *self)
{
    if (self->loss.rows.start < self->loss.rows.stop) {
        self->scan->on_loss(self->scan->context, &self->loss);
    }
}

static td_code add_sound(scanning *self, td_row_range rows, td_error *err)
{
    td_bytes *sound = &self->scan->sound;
    td_row_range *last = sound->size ? (td_row_range *)(sound->data + sound->size) - 1 : NULL;
    if (last && last->stop == rows.start) {
        last->stop = rows.stop;
        return TD_OK;
    }
    return td_bytes_append(sound, &rows, sizeof rows) ? TD_OK : td_fail_memory(err);
}

static td_code add_loss(scanning *self, td_row_range rows, uint64_t file, td_error *err)
{
    bool missing = file && !can_open(self, file);
    if (self->trouble->code != TD_OK) {
        *err = *self->trouble;
        return err->code;
    }
    if (file != self->loss.file || rows.start != self->loss.rows.stop) {
        tell_loss(self);
        self->loss = (td_loss){rows, file, missing};
    }
    self->loss.rows.stop = rows.stop;
    return TD_OK;
}

static td_code read_leaf(scanning *self, const td_chunk *chunk, size_t leaf, td_error *err)
{
    td_column_forms forms = self->source->forms;
    td_fetch *fetch = self->fetch;
    td_chunk_head head;
    td_builder builder;
    td_fetch_reset(fetch);
    TD_TRY(td_chunk_read_head(fetch, chunk, &head, err));
    size_t *sizes = td_arena_zeroed(fetch->arena, forms.count, sizeof *sizes);
    if (!sizes) {
        return td_fail_memory(err);
    }
    TD_TRY(td_leaf_measure(fetch, &head, leaf, forms, sizes, err));
    return td_builder_start(&builder, forms, sizes, fetch->arena)
               ? td_leaf_read(fetch, &head, leaf, &builder, err)
               : td_fail_memory(err);
}

/* `code` is what came of reading these rows of the chunk. */
static td_code judge(scanning *self, const td_chunk *chunk, td_row_range rows, td_code code,
                     td_error *err)
{
    rows.start = TD_MAX(rows.start, self->source->first);
    return code == TD_OK       ? add_sound(self, rows, err)
           : code == TD_ERR_IO ? add_loss(self, rows, chunk->file, err)
                               : code;
}

static td_code scan_chunk(scanning *self, const td_chunk *chunk, td_error *err)
{
    td_chunk_head head;
    td_code code = can_open(self, chunk->file) ? td_chunk_read_head(self->fetch, chunk, &head, err)
                                               : TD_ERR_IO;
    if (code != TD_OK) {
        return judge(self, chunk, (td_row_range){chunk->first, td_chunk_end(chunk)}, code, err);
    }
    for (size_t leaf = td_head_find_leaf(&head, self->source->first); leaf < head.leaf_count;
         leaf++) {
        td_row_range rows = {head.firsts[leaf], head.firsts[leaf + 1]};
        TD_TRY(judge(self, chunk, rows, read_leaf(self, chunk, leaf, err), err));
    }
    return TD_OK;
}

/* Bytes of a stream. */
typedef struct stretch {
    uint64_t begin, end;
    const td_stream_file *file;
} stretch;

static const td_stream *stream_of(const scanning *self, size_t column)
{
    return td_streams_find(self->source->rest.streams, self->source->forms.items[column].id);
}

static const td_stream_file *file_at(const scanning *self, const td_stream *stream, uint64_t offset)
{
    const td_stream_file *files = td_streams_files(self->source->rest.streams) + stream->first_file;
    size_t count = stream->file_count;
    while (count > 0 && files[count - 1].begin > offset) {
        count--;
    }
    return count ? &files[count - 1] : NULL;
}

static bool read_data(const scanning *self, const td_stream_file *file, uint64_t offset,
                      void *target, size_t size)
{
    td_error ignored;
    return can_open(self, file->id) &&
           td_fetch_read(self->fetch, file->id,
                         td_stream_file_data_offset(file) + offset - file->begin, target, size,
                         &ignored) == TD_OK;
}

/* Where a row starts in a column. The bounds that lead there have been verified. */
static bool locate(const scanning *self, size_t column, int64_t position, uint64_t *offset)
{
    const td_column_form *form = &self->source->forms.items[column];
    uint64_t items_back = (uint64_t)(self->source->rest.end - position), back = 0;
    if (column > 0 && form[-1].bounds) {
        const td_stream *bounds = stream_of(self, column - 1);
        uint64_t at = 0, bound = 0;
        if (!locate(self, column - 1, position, &at)) {
            return false;
        }
        uint64_t filed = td_stream_filed_size(bounds);
        const td_stream_file *file = file_at(self, bounds, at);
        if (at >= filed) {
            memcpy(&bound, bounds->tail + (at - filed), sizeof bound);
        } else if (!file || !read_data(self, file, at, &bound, sizeof bound)) {
            return false;
        }
        items_back = (uint64_t)bounds->last_bound - bound;
    }
    const td_stream *stream = stream_of(self, column);
    uint64_t lead = form->bounds ? TD_BOUND : 0;
    if (!stream || stream->size < lead || stream->size % form->width != 0 ||
        __builtin_mul_overflow(items_back, form->scale * (form->bounds ? TD_BOUND : 1), &back) ||
        back > stream->size - lead) {
        return false;
    }
    *offset = stream->size - lead - back;
    return true;
}

/* The first position of these, or their stop, that starts at `offset` or later in the column. */
static int64_t find_row(const scanning *self, size_t column, td_row_range rows, uint64_t offset)
{
    while (rows.start < rows.stop) {
        int64_t middle = rows.start + (rows.stop - rows.start) / 2;
        uint64_t at = 0;
        if (locate(self, column, middle, &at) && at < offset) {
            rows.start = middle + 1;
        } else {
            rows.stop = middle;
        }
    }
    return rows.start;
}

/* How many of `count` blocks are sound before the first that is not. */
static size_t count_sound_blocks(const scanning *self, const td_stream_file *file, uint64_t offset,
                                 size_t count)
{
    char *data = self->fetch->encoded.data;
    uint64_t first = (offset - file->begin) / TD_BLOCK_SIZE, checks[BLOCKS_AT_ONCE];
    td_error ignored;
    size_t sound = 0;
    if (read_data(self, file, offset, data, count * TD_BLOCK_SIZE) &&
        td_fetch_read(self->fetch, file->id, first * sizeof *checks, checks, count * sizeof *checks,
                      &ignored) == TD_OK) {
        while (sound < count && td_block_check(data + sound * TD_BLOCK_SIZE, file->id,
                                               first + sound) == checks[sound]) {
            sound++;
        }
        return sound;
    }
    while (count > 1 && sound < count &&
           count_sound_blocks(self, file, offset + sound * TD_BLOCK_SIZE, 1)) {
        sound++;
    }
    return sound;
}

/* The first run of damaged blocks among those bytes, within one file. It has no file if there is
 * none. */
static stretch find_damage(const scanning *self, const td_stream *stream, stretch bytes)
{
    uint64_t end = TD_MIN(td_round_up(bytes.end, TD_BLOCK_SIZE), td_stream_filed_size(stream));
    for (uint64_t at = bytes.begin - bytes.begin % TD_BLOCK_SIZE; at < end;) {
        const td_stream_file *file = file_at(self, stream, at);
        uint64_t stop = TD_MIN(end, file->begin + file->capacity);
        size_t count = TD_MIN((stop - at) / TD_BLOCK_SIZE, BLOCKS_AT_ONCE);
        size_t sound = count_sound_blocks(self, file, at, count);
        at += sound * TD_BLOCK_SIZE;
        if (sound < count) {
            stretch damage = {at, at + TD_BLOCK_SIZE, file};
            while (damage.end < stop && !count_sound_blocks(self, file, damage.end, 1)) {
                damage.end += TD_BLOCK_SIZE;
            }
            return damage;
        }
    }
    return (stretch){0};
}

/* The first rows of these that the column loses; none, at their stop, if it loses none. */
static td_loss find_loss(const scanning *self, size_t column, td_row_range rows)
{
    const td_stream *stream = stream_of(self, column);
    uint64_t lead = self->source->forms.items[column].bounds ? TD_BOUND : 0;
    stretch bytes = {0};
    if (!locate(self, column, rows.start, &bytes.begin) ||
        !locate(self, column, rows.stop, &bytes.end)) {
        return (td_loss){.rows = rows};
    }
    bytes.end += lead;
    stretch damage = {0};
    if (bytes.begin < TD_MIN(bytes.end, td_stream_filed_size(stream)) &&
        !file_at(self, stream, bytes.begin)) { /* the journal has lost a drain */
        damage.end = stream->file_count
                         ? td_streams_files(self->source->rest.streams)[stream->first_file].begin
                         : td_stream_filed_size(stream);
    } else if (bytes.begin < bytes.end) {
        damage = find_damage(self, stream, bytes);
    }
    if (damage.end == 0) {
        return (td_loss){.rows = {rows.stop, rows.stop}};
    }
    td_row_range ends = {rows.start + 1, rows.stop};
    int64_t start = find_row(self, column, ends, TD_MAX(damage.begin + 1, lead) - lead) - 1;
    ends.start = start + 1;
    return (td_loss){{start, find_row(self, column, ends, damage.end)},
                     damage.file ? damage.file->id : 0,
                     false};
}

/* Rows that an earlier column has `lost` are still looked at, so that every damaged file is named,
 * but not in the columns that only the lost bounds lead to. */
static td_code scan_columns(scanning *self, size_t column, td_row_range rows, bool lost,
                            td_error *err)
{
    td_column_forms forms = self->source->forms;
    if (column == forms.count) {
        return lost ? TD_OK : add_sound(self, rows, err);
    }
    size_t next_array = column + 1;
    while (forms.items[next_array - 1].bounds) {
        next_array++;
    }
    while (rows.start < rows.stop) {
        td_loss loss = find_loss(self, column, rows);
        if (rows.start < loss.rows.start) {
            TD_TRY(scan_columns(self, column + 1, (td_row_range){rows.start, loss.rows.start}, lost,
                                err));
        }
        if (loss.rows.start < loss.rows.stop) {
            TD_TRY(add_loss(self, loss.rows, loss.file, err));
            TD_TRY(scan_columns(self, next_array, loss.rows, true, err));
        }
        rows.start = loss.rows.stop;
    }
    return TD_OK;
}

td_code td_source_scan(const td_source *source, td_fetch *fetch, td_row_scan *scan, td_error *err)
{
    td_error trouble = {0};
    scanning self = {.source = source, .fetch = fetch, .scan = scan, .trouble = &trouble};
    const td_rest *rest = &source->rest;
    td_fetch_reset(fetch);
    if (rest->streams) {
        if (!td_scratch_reserve(&fetch->encoded, fetch->arena, BLOCKS_AT_ONCE * TD_BLOCK_SIZE)) {
            return td_fail_memory(err);
        }
        TD_TRY(scan_columns(&self, 0, (td_row_range){source->first, rest->end}, false, err));
    }
    for (size_t i = 0; i < rest->chunk_count; i++) {
        TD_TRY(scan_chunk(&self, &rest->chunks[i], err));
    }
    tell_loss(&self);
    return TD_OK;
}
