#include "disk/pack_file.h"

#include <unistd.h>

#include "disk/checksum.h"

#define CHUNK_SIZE (4 * TD_MIB) /* what a damaged head costs */
#define WRITE_SIZE (256 * TD_KIB)

static td_code flush(td_pack_file *pack, td_error *err)
{
    size_t size = pack->pending_size;
    pack->pending_size = 0;
    if (td_write_at(pack->fd, pack->pending.data, size, pack->size - size)) {
        return TD_OK;
    }
    (void)td_disk_fail(pack->fetch->disk, "write", pack->id, &pack->failure);
    *err = pack->failure;
    return TD_ERR_IO;
}

/* Room for up to `size` bytes, of which `commit` then takes some. */
static td_code reserve(td_pack_file *pack, size_t size, char **room, td_error *err)
{
    if (!pack->id) {
        uint64_t id = 0;
        TD_TRY(td_disk_create(pack->fetch->disk, TD_PACK_FILE, &id, &pack->fd, err));
        pack->id = id;
    }
    if (pack->pending_size > 0 && size > pack->pending.capacity - pack->pending_size) {
        TD_TRY(flush(pack, err));
    }
    if (!td_scratch_reserve(&pack->pending, pack->fetch->arena, TD_MAX(size, WRITE_SIZE))) {
        return td_fail_memory(err);
    }
    *room = pack->pending.data + pack->pending_size;
    return TD_OK;
}

static void commit(td_pack_file *pack, size_t size)
{
    pack->pending_size += size;
    pack->size += size;
}

static td_code add_piece(td_pack_file *pack, td_column_form form, td_part part, td_chunk *chunk,
                         td_piece *piece, td_error *err)
{
    td_str bytes = {part.data, part.size + (form.bounds ? TD_BOUND : 0)};
    char *room = NULL;
    size_t size = 0;
    TD_TRY(reserve(pack, td_codec_bound(bytes.size), &room, err));
    TD_TRY(td_codec_encode(&pack->fetch->codec, bytes, form.width, room, &size, err));
    commit(pack, size);
    *piece = (td_piece){pack->size - chunk->offset, bytes.size, td_checksum_of(room, size)};
    chunk->raw_size += part.size;
    return TD_OK;
}

/* Fills `leaf` with as many rows from `start` as belong in one, and returns their count. */
static int64_t cut_leaf(const td_rows_to_pack *rows, int64_t start, td_part *leaf)
{
    for (int64_t count = TD_MIN(rows->count - start, TD_LEAF_ROWS);;) {
        td_parts_slice(rows->forms, rows->parts, start, start + count, leaf);
        size_t size = td_parts_size(leaf, rows->forms.count);
        if (size <= TD_LEAF_SIZE || count == 1) {
            return count;
        }
        count = TD_MAX((int64_t)((size_t)count * TD_LEAF_SIZE / size), 1);
    }
}

static td_code add_head(td_pack_file *pack, td_column_forms forms, size_t leaves,
                        const td_digest *digests, const td_piece *pieces, td_chunk *chunk,
                        td_error *err)
{
    char *head = NULL;
    chunk->head_size = td_head_size_for(leaves, forms.count);
    TD_TRY(reserve(pack, chunk->head_size, &head, err));
    char *next = mempcpy(head, &(td_head_counts){(uint32_t)leaves, (uint32_t)forms.count},
                         sizeof(td_head_counts));
    next = mempcpy(next, digests, leaves * sizeof *digests);
    next = mempcpy(next, pieces, leaves * forms.count * sizeof *pieces);
    for (size_t i = 0; i < forms.count; i++) {
        next = mempcpy(next, &forms.items[i].id, sizeof(uint32_t));
    }
    commit(pack, chunk->head_size);
    chunk->head_check = td_checksum_of(head, chunk->head_size);
    chunk->file = pack->id;
    chunk->size = pack->size - chunk->offset;
    return TD_OK;
}

static td_code add_chunk(td_pack_file *pack, const td_rows_to_pack *rows, int64_t start,
                         td_chunk *chunk, td_error *err)
{
    size_t columns = rows->forms.count, leaves = 0;
    td_part *leaf = (td_part *)td_scratch_reserve(
        &pack->head, pack->fetch->arena,
        columns * (sizeof(td_part) + TD_CHUNK_LEAVES * sizeof(td_piece)));
    if (!leaf) {
        return td_fail_memory(err);
    }
    td_piece *pieces = (td_piece *)(leaf + columns);
    td_digest digests[TD_CHUNK_LEAVES];
    *chunk = (td_chunk){.first = rows->first + start, .offset = pack->size};
    for (; start < rows->count && leaves < TD_CHUNK_LEAVES && chunk->raw_size < CHUNK_SIZE;
         leaves++) {
        int64_t count = cut_leaf(rows, start, leaf);
        digests[leaves] = rows->kind == TD_BUFFER_ROWS
                              ? (td_digest){.rows = count}
                              : td_digest_of(td_metric_rows_of(leaf, rows->kind));
        td_digest_merge(&chunk->digest, &digests[leaves]);
        for (size_t i = 0; i < columns; i++) {
            TD_TRY(add_piece(pack, rows->forms.items[i], leaf[i], chunk,
                             &pieces[leaves * columns + i], err));
        }
        start += count;
    }
    return add_head(pack, rows->forms, leaves, digests, pieces, chunk, err);
}

td_code td_pack_file_add(td_pack_file *pack, const td_rows_to_pack *rows, td_bytes *chunks,
                         td_error *err)
{
    td_chunk chunk;
    for (int64_t start = 0; start < rows->count; start += chunk.digest.rows) {
        TD_TRY(add_chunk(pack, rows, start, &chunk, err));
        if (!td_bytes_append(chunks, &chunk, sizeof chunk)) {
            return td_fail_memory(err);
        }
    }
    return TD_OK;
}

td_code td_pack_file_move(td_pack_file *pack, td_chunk *chunk, td_error *err)
{
    uint64_t offset = pack->size;
    for (size_t done = 0, size = 0; done < chunk->size; done += size) {
        char *room = NULL;
        size = TD_MIN(chunk->size - done, WRITE_SIZE);
        TD_TRY(reserve(pack, size, &room, err));
        TD_TRY(td_fetch_read(pack->fetch, chunk->file, chunk->offset + done, room, size, err));
        commit(pack, size);
    }
    chunk->file = pack->id;
    chunk->offset = offset;
    return TD_OK;
}

td_code td_pack_file_next(td_pack_file *pack, td_error *err)
{
    td_code code = pack->pending_size ? flush(pack, err) : TD_OK;
    pack->pending = pack->head = (td_scratch){0};
    td_fetch_reset(pack->fetch);
    return code;
}

static td_code sync_file(td_pack_file *pack, td_error *err)
{
    const td_disk *disk = pack->fetch->disk;
    TD_TRY(td_pack_file_next(pack, err));
    return fdatasync(pack->fd) == 0 ? td_disk_sync_folder(disk, err)
                                    : td_disk_fail(disk, "sync", pack->id, err);
}

td_code td_pack_file_finish(td_pack_file *pack, td_error *err)
{
    if (!pack->id) {
        return TD_OK;
    }
    *err = pack->failure;
    td_code code = err->code == TD_OK ? sync_file(pack, err) : err->code;
    close(pack->fd);
    if (code != TD_OK) {
        td_disk_remove(pack->fetch->disk, pack->id);
        pack->id = 0;
    }
    return code;
}
