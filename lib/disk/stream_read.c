#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "disk/stream.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22 /* Linux 5.14 */
#endif

#define LEAST_MAPPED (256 * TD_KIB)
#define STEP_BLOCKS ((size_t)256) /* checked at a time, while the disk reads on */
#define COPIED_BLOCKS ((size_t)64)
#define LONG_READ (16 * TD_MIB)

typedef struct reading {
    const td_source *source;
    td_fetch *fetch;
    const td_stream *stream;
    uint64_t rows_back, rows;   /* how far from the end they start, and how many they are */
    uint64_t items_back, items; /* the same, of what the column before counts */
    uint64_t begin, end;        /* of their bytes in the stream */
} reading;

const td_stream *td_streams_find(const td_streams *streams, uint32_t column)
{
    for (size_t i = 0; i < streams->count; i++) {
        if (streams->items[i].column == column) {
            return &streams->items[i];
        }
    }
    return NULL;
}

static td_code fail_misfit(const reading *at, td_error *err)
{
    return td_fail(err, TD_ERR_IO,
                   "its files in %s do not fit what the journal says of them; run tensord --check",
                   at->fetch->disk->path);
}

static reading start_reading(const td_source *source, td_fetch *fetch, int64_t first, int64_t end)
{
    uint64_t back = (uint64_t)(source->rest.end - first), count = (uint64_t)(end - first);
    return (reading){source, fetch, NULL, back, count, back, count, 0, 0};
}

static td_code locate(reading *at, const td_column_form *form, td_error *err)
{
    uint64_t unit = form->scale * (form->bounds ? TD_BOUND : 1), lead = form->bounds ? TD_BOUND : 0,
             back = 0;
    at->stream = td_streams_find(at->source->rest.streams, form->id);
    if (!at->stream || at->stream->size < lead || at->items > at->items_back ||
        __builtin_mul_overflow(at->items_back, unit, &back) || back > at->stream->size - lead) {
        return fail_misfit(at, err);
    }
    at->begin = at->stream->size - lead - back;
    at->end = at->begin + lead + at->items * unit;
    return at->begin % form->width == 0 ? TD_OK : fail_misfit(at, err);
}

/* Moves on from a column that has been read. */
static td_code follow(reading *at, const td_column_form *form, td_part part, td_error *err)
{
    td_prefix walk = {at->rows, at->items};
    if (!td_prefix_fits(&walk, form, part)) {
        return fail_misfit(at, err);
    }
    at->items = walk.items;
    at->items_back = form->bounds ? (uint64_t)at->stream->last_bound - *(const uint64_t *)part.data
                                  : at->rows_back;
    return TD_OK;
}

/* NULL if the file that held this byte has gone. */
static const td_stream_file *file_at(const reading *at, uint64_t offset)
{
    const td_stream_file *files =
        td_streams_files(at->source->rest.streams) + at->stream->first_file;
    for (size_t i = at->stream->file_count; i-- > 0;) {
        if (files[i].begin <= offset) {
            return &files[i];
        }
    }
    return NULL;
}

static td_code check_blocks(td_fetch *fetch, const td_stream_file *file, uint64_t first,
                            size_t count, const char *data, td_error *err)
{
    uint64_t checks[STEP_BLOCKS];
    TD_TRY(td_fetch_read(fetch, file->id, first * sizeof *checks, checks, count * sizeof *checks,
                         err));
    for (size_t i = 0; i < count; i++) {
        if (td_block_check(data + i * TD_BLOCK_SIZE, file->id, first + i) != checks[i]) {
            return td_disk_fail_damaged(
                fetch->disk, file->id,
                td_stream_file_data_offset(file) + (first + i) * TD_BLOCK_SIZE, err);
        }
    }
    return TD_OK;
}

static td_code copy_bytes(const reading *at, uint64_t begin, uint64_t end, char *target,
                          td_error *err)
{
    td_fetch *fetch = at->fetch;
    uint64_t filed = td_stream_filed_size(at->stream);
    while (begin < TD_MIN(end, filed)) {
        const td_stream_file *file = file_at(at, begin);
        if (!file) {
            return fail_misfit(at, err);
        }
        uint64_t first = (begin - file->begin) / TD_BLOCK_SIZE, lead = begin % TD_BLOCK_SIZE;
        uint64_t stop = TD_MIN(end, file->begin + td_stream_file_used(at->stream, file));
        size_t size = TD_MIN(stop - begin, COPIED_BLOCKS * TD_BLOCK_SIZE - lead);
        size_t whole = td_round_up(lead + size, TD_BLOCK_SIZE);
        char *blocks = td_scratch_reserve(&fetch->encoded, fetch->arena, whole);
        if (!blocks) {
            return td_fail_memory(err);
        }
        TD_TRY(td_fetch_read(fetch, file->id,
                             td_stream_file_data_offset(file) + first * TD_BLOCK_SIZE, blocks,
                             whole, err));
        TD_TRY(check_blocks(fetch, file, first, whole / TD_BLOCK_SIZE, blocks, err));
        target = mempcpy(target, blocks + lead, size);
        begin += size;
    }
    if (begin < end) {
        memcpy(target, at->stream->tail + (begin - filed), end - begin);
    }
    return TD_OK;
}

/* Pages that are asked for come one by one, which costs more than the disk does. A long read leaves
 * it to the kernel's read-ahead, which takes huge ones, but goes a few MiB past the end. */
static void announce(int fd, const td_stream_file *file, const char *data, uint64_t begin,
                     uint64_t end)
{
    if (end - begin >= LONG_READ) {
        madvise((char *)data + begin, end - begin, MADV_SEQUENTIAL);
        madvise((char *)data + begin, end - begin, MADV_HUGEPAGE);
        return;
    }
    for (uint64_t next = begin; next < end; next += TD_MIB) {
        posix_fadvise(fd, (off_t)(td_stream_file_data_offset(file) + next),
                      (off_t)TD_MIN(end - next, TD_MIB), POSIX_FADV_WILLNEED);
    }
}

/* Loading pages ahead is faster than faulting them in, and turns a bad sector into an error where a
 * fault would be SIGBUS. `begin` and `end` count from the start of the file's data, which is at
 * `data`. Each read checks afresh, since a disk may rot between two. */
static td_code load_and_check(td_fetch *fetch, const td_stream_file *file, const char *data,
                              uint64_t begin, uint64_t end, td_error *err)
{
    uint64_t page = (uint64_t)getpagesize();
    int fd = -1;
    TD_TRY(td_fetch_open(fetch, file->id, &fd, err));
    announce(fd, file, data, begin, end);
    for (uint64_t next = begin, size = 0; next < end; next += size) {
        size = TD_MIN(end - next, STEP_BLOCKS * TD_BLOCK_SIZE);
        if (madvise((char *)data + next - next % page, next % page + size, MADV_POPULATE_READ) !=
                0 &&
            errno != EINVAL) {
            errno = EIO;
            return td_disk_fail(fetch->disk, "read", file->id, err);
        }
        TD_TRY(check_blocks(fetch, file, next / TD_BLOCK_SIZE, size / TD_BLOCK_SIZE, data + next,
                            err));
        TD_TRY(td_fetch_check_wanted(fetch, err));
    }
    return TD_OK;
}

/* Maps the files side by side. The last page is a new one if any bytes are in no file, or are to
 * follow. */
static td_code map_bytes(const reading *at, size_t extra, char **data, td_error *err)
{
    uint64_t page = (uint64_t)getpagesize(), filed = td_stream_filed_size(at->stream);
    uint64_t base = at->begin - at->begin % page;
    bool all_filed = at->end <= filed && extra == 0;
    uint64_t mapped_end =
        all_filed ? td_round_up(at->end, TD_BLOCK_SIZE) : TD_MAX(filed - filed % page, base);
    char *space = NULL;
    TD_TRY(td_fetch_reserve(at->fetch, td_round_up(at->end + extra - base, page), &space, err));
    *data = space + (at->begin - base);
    for (uint64_t next = base, end = 0; next < mapped_end; next = end) {
        const td_stream_file *file = file_at(at, next);
        if (!file) {
            return fail_misfit(at, err);
        }
        end = TD_MIN(mapped_end, file->begin + file->capacity);
        char *address = space + (next - base);
        uint64_t within = next - file->begin;
        TD_TRY(td_fetch_map_file(at->fetch, file->id, td_stream_file_data_offset(file) + within,
                                 address, end - next, err));
        TD_TRY(load_and_check(at->fetch, file, address - within, within, end - file->begin, err));
    }
    if (all_filed) {
        return TD_OK;
    }
    uint64_t copied = TD_MAX(mapped_end, at->begin);
    TD_TRY(td_fetch_map_new(at->fetch, space + (mapped_end - base),
                            td_round_up(at->end + extra - mapped_end, page), err));
    return copy_bytes(at, copied, at->end, space + (copied - base), err);
}

static td_code read_column(reading *at, const td_column_form *form, td_part newer, td_part *part,
                           td_error *err)
{
    size_t size = at->end - at->begin, lead = form->bounds ? TD_BOUND : 0;
    char *data = NULL;
    if (size >= LEAST_MAPPED) {
        TD_TRY(map_bytes(at, newer.size, &data, err));
    } else if ((data = td_arena_alloc(at->fetch->arena, size + newer.size))) {
        TD_TRY(copy_bytes(at, at->begin, at->end, data, err));
    } else {
        return td_fail_memory(err);
    }
    TD_TRY(follow(at, form, (td_part){data, size - lead}, err));
    if (form->bounds) {
        int64_t *added = (int64_t *)(data + size);
        td_bounds_continue(added, added[-1], newer);
    } else if (newer.size > 0) {
        memcpy(data + size, newer.data, newer.size);
    }
    *part = (td_part){data, size - lead + newer.size};
    return TD_OK;
}

td_code td_streams_read(const td_source *source, td_fetch *fetch, const td_part *newer,
                        td_part *parts, td_error *err)
{
    reading at = start_reading(source, fetch, source->first, TD_MIN(source->end, source->rest.end));
    size_t copied = 0;
    for (size_t i = 0; i < source->forms.count; i++) {
        const td_column_form *form = &source->forms.items[i];
        TD_TRY(locate(&at, form, err));
        bool may_be_shared = fetch->will_share && !form->bounds;
        copied += may_be_shared ? 0 : at.end - at.begin + newer[i].size;
        TD_TRY(td_fetch_check_size(fetch, copied, err));
        TD_TRY(read_column(&at, form, newer[i], &parts[i], err));
    }
    return TD_OK;
}

td_code td_streams_read_row(const td_source *source, td_fetch *fetch, int64_t position,
                            td_builder *builder, td_error *err)
{
    reading at = start_reading(source, fetch, position, position + 1);
    for (size_t i = 0; i < source->forms.count; i++) {
        const td_column_form *form = &source->forms.items[i];
        TD_TRY(locate(&at, form, err));
        size_t lead = form->bounds ? TD_BOUND : 0, size = at.end - at.begin - lead;
        char *added = td_builder_extend(builder, i, size);
        if (!added) {
            return td_fail_memory(err);
        }
        /* The first of some bounds lands on the column's last, which is then put back. */
        int64_t last = lead ? ((int64_t *)added)[-1] : 0;
        td_part part = {added - lead, size};
        TD_TRY(copy_bytes(&at, at.begin, at.end, added - lead, err));
        TD_TRY(follow(&at, form, part, err));
        if (lead) {
            td_bounds_continue((int64_t *)added, last, part);
            ((int64_t *)added)[-1] = last;
        }
    }
    return TD_OK;
}
