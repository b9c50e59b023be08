/* The readers of pack and column files. An input's first byte chooses some rows, which are written
 * as the daemon writes them, and the rest are edits to the files or to the journal's record of
 * them. No fuzzer finds a checksum, so they are made right again after the edits. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "disk/metric_reader.h"
#include "disk/scan.h"
#include "disk/stream.h"
#include "harness.h"
#include "store/metric.h"

#define ROWS 1100
#define MOST_COLUMNS 8
#define MOST_READ (4 * TD_MIB)

typedef enum edit_kind {
    FROM_START,
    FROM_END, /* where a pack has its head */
    CUT,
    IN_RECORD,
    EDIT_KINDS,
} edit_kind;

typedef struct edit {
    uint8_t kind, file;
    uint16_t place; /* in steps of 4 bytes */
    uint32_t flips;
} edit;

static const td_spec members[] = {
    {.dtype = TD_INT16, .shape = {.rank = 3, .dims = (const int64_t[]){TD_RAGGED, TD_RAGGED, 2}}},
    {.dtype = TD_STRING, .shape = {.rank = 1, .dims = (const int64_t[]){2}}},
};
static const td_spec ragged = {.structure = TD_TUPLE, .count = 2, .members = members};
static const td_spec dense = {.dtype = TD_FLOAT32,
                              .shape = {.rank = 1, .dims = (const int64_t[]){61}}};

static const struct sample {
    const td_spec *spec;
    td_row_kind kind;
    bool streams;
} samples[] = {
    {&td_scalar_metric_spec, TD_SCALAR_METRIC_ROWS, false},
    {&ragged, TD_BUFFER_ROWS, false},
    {&ragged, TD_BUFFER_ROWS, true},
    {&dense, TD_BUFFER_ROWS, true}, /* large enough to be mapped */
};

static char folder[] = "/tmp/td-fuzz-XXXXXX";
static td_disk disk;

/* No power is cut here. */
int fsync(int fd)
{
    return fd < 0 ? -1 : 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}

static void remove_folder(void)
{
    rmdir(disk.path);
    rmdir(folder);
}

/* Columns that rise, repeat and vary, so that each form of the codec is used. */
static const td_part *make_parts(td_column_forms forms, td_arena *arena)
{
    td_part *parts = TD_ARENA_NEW(arena, td_part, forms.count);
    size_t items = ROWS;
    for (size_t i = 0; i < forms.count; i++) {
        td_column_form form = forms.items[i];
        size_t size = items * form.scale * (form.bounds ? TD_BOUND : 1);
        uint64_t *words = td_arena_zeroed(arena, size / TD_BOUND + 1, TD_BOUND);
        for (size_t k = 1; k <= size / TD_BOUND; k++) {
            words[k] =
                form.bounds || i == 0 ? words[k - 1] + k % 3 : k * k % 61 << (i == 1 ? 55 : 3);
        }
        items = form.bounds ? words[size / TD_BOUND] : ROWS;
        parts[i] = (td_part){(const char *)words, size};
    }
    return parts;
}

static void sign_block(int fd, const td_stream_file *file, uint64_t offset)
{
    char block[TD_BLOCK_SIZE];
    uint64_t start = td_stream_file_data_offset(file), index = (offset - start) / TD_BLOCK_SIZE;
    if (td_read_at(fd, block, sizeof block, start + index * TD_BLOCK_SIZE)) {
        uint64_t check = td_block_check(block, file->id, index);
        td_write_at(fd, &check, sizeof check, index * sizeof check);
    }
}

/* `column` is NULL for a pack. */
static void edit_file(uint64_t id, const td_stream_file *column, edit change)
{
    int fd = -1;
    td_error err;
    harness_require(td_disk_open(&disk, id, O_RDWR, &fd, &err) == TD_OK, "the file");
    uint64_t start = column ? td_stream_file_data_offset(column) : 0;
    uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END), step = change.place * sizeof change.flips;
    uint32_t word = 0;
    if (change.kind == CUT) {
        harness_require(ftruncate(fd, (off_t)(size ? change.flips % size : 0)) == 0, "a cut");
    } else if (size >= start + sizeof word) {
        step %= size - start - sizeof word + 1;
        uint64_t offset = change.kind == FROM_END ? size - sizeof word - step : start + step;
        td_read_at(fd, &word, sizeof word, offset);
        td_write_at(fd, &(uint32_t){word ^ change.flips}, sizeof word, offset);
        if (column) {
            sign_block(fd, column, offset);
        }
    }
    close(fd);
}

static void sign_pieces(char *bytes, const td_chunk *chunk)
{
    char *head = bytes + chunk->size - chunk->head_size;
    td_head_counts counts;
    memcpy(&counts, head, sizeof counts);
    if (counts.leaves > TD_CHUNK_LEAVES ||
        td_head_size_for(counts.leaves, counts.columns) != chunk->head_size) {
        return;
    }
    char *next = head + sizeof counts + counts.leaves * sizeof(td_digest);
    td_piece piece = {0};
    for (size_t i = 0; i < (size_t)counts.leaves * counts.columns; i++) {
        uint64_t begin = piece.end;
        memcpy(&piece, next, sizeof piece);
        if (begin <= piece.end && piece.end <= chunk->size) {
            piece.check = td_checksum_of(bytes + begin, piece.end - begin);
        }
        next = mempcpy(next, &piece, sizeof piece);
    }
}

static void sign_chunk(td_chunk *chunk, td_arena *arena)
{
    int fd = -1;
    td_error err;
    char *bytes = td_arena_alloc(arena, chunk->size);
    harness_require(td_disk_open(&disk, chunk->file, O_RDWR, &fd, &err) == TD_OK, "the pack");
    if (td_read_at(fd, bytes, chunk->size, 0)) {
        sign_pieces(bytes, chunk);
        chunk->head_check =
            td_checksum_of(bytes + chunk->size - chunk->head_size, chunk->head_size);
        td_write_at(fd, bytes, chunk->size, 0);
    }
    close(fd);
}

static edit edit_at(td_str edits, size_t index)
{
    edit change;
    memcpy(&change, edits.data + index * sizeof change, sizeof change);
    change.kind %= EDIT_KINDS;
    return change;
}

static void edit_record(void *record, size_t size, td_str edits)
{
    for (size_t i = 0; i < edits.size / sizeof(edit); i++) {
        edit change = edit_at(edits, i);
        if (change.kind == IN_RECORD) {
            ((uint32_t *)record)[change.place % (size / sizeof change.flips)] ^= change.flips;
        }
    }
}

static void edit_files(uint64_t pack, const td_streams *streams, td_str edits)
{
    for (size_t i = 0; i < edits.size / sizeof(edit); i++) {
        edit change = edit_at(edits, i);
        const td_stream_file *file =
            streams ? &td_streams_files(streams)[change.file % streams->file_count] : NULL;
        if (change.kind != IN_RECORD) {
            edit_file(file ? file->id : pack, file, change);
        }
    }
}

/* So that the sanitizer, or the kernel, sees each byte that a result claims to have. */
static void look_at(td_code code, const td_value *rows, td_column_forms forms)
{
    harness_require(code == TD_OK || code == TD_ERR_IO || code == TD_ERR_LIMIT, "rows, or `io`");
    td_part parts[MOST_COLUMNS];
    if (code == TD_OK) {
        td_parts_of(rows, parts);
        for (size_t i = 0; i < forms.count; i++) {
            td_checksum_of(parts[i].data, parts[i].size);
        }
    }
}

static void read_series(const td_source *source, td_fetch *fetch)
{
    static const td_series_options asked[] = {
        {.points = 1},
        {.points = 2, .by_time = true},
        {.points = 50, .start = {true, 300, 0}},
        {.points = 200, .has_worker = true},
    };
    for (size_t i = 0; i < TD_COUNT(asked); i++) {
        td_source_reader tree;
        td_value result;
        td_error err;
        if (td_source_reader_start(&tree, source, fetch, fetch->arena, &err) == TD_OK) {
            td_series_compute(&tree.reader, &asked[i], MOST_READ, fetch->arena, &result, &err);
        }
    }
}

static void ignore_loss(void *context, const td_loss *loss)
{
    (void)context;
    harness_require(loss->rows.start < loss->rows.stop, "a loss to have rows");
}

static void read_source(const td_source *source, td_fetch *fetch, bool edited)
{
    td_arena *arena = fetch->arena;
    td_value rows;
    td_error err;
    int64_t count = source->end - source->first, indices[] = {count - 1, 0, count / 2, count / 3};
    td_code code = td_source_read(source, fetch, arena, &rows, &err);
    harness_require(edited || code == TD_OK, "sound files to be read");
    look_at(code, &rows, source->forms);
    code =
        td_source_gather(source, fetch, indices, TD_COUNT(indices), MOST_READ, arena, &rows, &err);
    look_at(code, &rows, source->forms);
    if (source->kind != TD_BUFFER_ROWS) {
        read_series(source, fetch);
    }
    td_row_scan scan = {.on_loss = ignore_loss};
    td_source_scan(source, fetch, &scan, &err);
    harness_require(edited || scan.sound.size == sizeof(td_row_range), "sound files to pass");
    td_bytes_free(&scan.sound);
}

/* As the store does with a record that the replay has found sound. */
static void read_rest(const td_rows_to_pack *rows, const td_spec *spec, td_rest rest, bool edited,
                      td_arena *arena)
{
    td_budget budget = {.limit = 16 * MOST_READ};
    td_arena reading = {.budget = &budget};
    td_part memory[MOST_COLUMNS];
    td_source source = {.spec = spec,
                        .forms = rows->forms,
                        .kind = rows->kind,
                        .first =
                            (rest.streams ? rest.streams->first : TD_MAX(rest.chunks->first, 0)),
                        .end = rest.end,
                        .rest = rest,
                        .file_count = rest.streams ? rest.streams->file_count : 1,
                        .memory_first = rest.end,
                        .memory = memory};
    source.first += source.end - source.first > 7 ? 7 : 0; /* as after a drain */
    for (size_t i = 0; i < MOST_COLUMNS; i++) {
        memory[i] = td_part_empty();
    }
    source.files = TD_ARENA_NEW(arena, td_disk_file *, source.file_count);
    for (size_t i = 0; i < source.file_count; i++) {
        source.files[i] = td_arena_zeroed(arena, 1, sizeof(td_disk_file));
        source.files[i]->id =
            rest.streams ? td_streams_files(rest.streams)[i].id : rest.chunks->file;
    }
    td_fetch *fetch = td_fetch_new(&disk, &reading, SIZE_MAX);
    reading.overflow = NULL; /* or an edited size could fill the disk */
    fetch->max_size = MOST_READ;
    if (source.first < source.end) {
        read_source(&source, fetch, edited);
    }
    td_fetch_free(fetch);
    td_arena_free(&reading);
    harness_require(budget.used == 0, "every byte to be refunded");
}

static void try_chunk(const td_rows_to_pack *rows, const td_spec *spec, td_str edits,
                      td_fetch *fetch, td_arena *arena)
{
    td_pack_file pack = {.fetch = fetch};
    td_bytes chunks = {0};
    td_error err;
    harness_require(td_pack_file_add(&pack, rows, &chunks, &err) == TD_OK &&
                        td_pack_file_finish(&pack, &err) == TD_OK,
                    "a pack");
    td_chunk *chunk = (td_chunk *)chunks.data;
    edit_files(pack.id, NULL, edits);
    sign_chunk(chunk, arena);
    edit_record(chunk, sizeof *chunk, edits);
    if (td_chunks_are_sound(chunk, 1)) {
        read_rest(rows, spec, (td_rest){td_chunk_end(chunk), chunk, 1, NULL}, edits.size > 0,
                  arena);
    }
    td_disk_remove(&disk, pack.id);
    td_bytes_free(&chunks);
}

static void try_streams(const td_rows_to_pack *rows, const td_spec *spec, td_str edits,
                        td_fetch *fetch, td_arena *arena)
{
    td_streams *streams = NULL;
    td_error err;
    harness_require(td_streams_write(fetch, NULL, rows, false, &streams, &err) == TD_OK, "streams");
    size_t size = td_streams_size(streams);
    td_streams *record = td_arena_copy(arena, streams, size);
    edit_files(0, streams, edits);
    edit_record(record, size, edits);
    if (td_streams_are_sound(record, size)) {
        read_rest(rows, spec, (td_rest){.end = record->end, .streams = record}, edits.size > 0,
                  arena);
    }
    for (size_t i = 0; i < streams->file_count; i++) {
        td_disk_remove(&disk, td_streams_files(streams)[i].id);
    }
    td_free(NULL, streams, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!disk.path[0]) {
        harness_require(mkdtemp(folder) && td_disk_init(&disk, folder, NULL) &&
                            atexit(remove_folder) == 0,
                        "a folder");
    }
    if (size == 0) {
        return 0;
    }
    const struct sample *sample = &samples[data[0] % TD_COUNT(samples)];
    td_column_form forms[MOST_COLUMNS];
    td_column_forms_of(sample->spec, forms);
    td_arena arena = {0}, writing = {0};
    td_rows_to_pack rows = {{td_column_count(sample->spec), forms}, sample->kind, NULL, 0, ROWS};
    rows.parts = make_parts(rows.forms, &arena);
    td_fetch *fetch = td_fetch_new(&disk, &writing, SIZE_MAX);
    (sample->streams ? try_streams : try_chunk)(
        &rows, sample->spec, (td_str){(const char *)data + 1, size - 1}, fetch, &arena);
    td_fetch_free(fetch);
    td_arena_free(&writing);
    td_arena_free(&arena);
    return 0;
}
