#include "disk/chunk.h"

#include <stdlib.h>

#include "disk/checksum.h"

#define MOST_PIECE_SIZE ((uint64_t)1 << 48)

static td_code fail_head(const td_fetch *fetch, const td_chunk *chunk, td_error *err)
{
    return td_disk_fail_damaged(fetch->disk, chunk->file,
                                chunk->offset + chunk->size - chunk->head_size, err);
}

static td_code load_head(td_fetch *fetch, const td_chunk *chunk, td_error *err)
{
    uint64_t offset = chunk->offset + chunk->size - chunk->head_size;
    if (fetch->head_file == chunk->file && fetch->head_offset == offset &&
        chunk->head_size <= fetch->head.capacity) {
        return TD_OK;
    }
    fetch->head_file = 0;
    char *bytes = td_scratch_reserve(&fetch->head, fetch->arena, chunk->head_size);
    if (!bytes) {
        return td_fail_memory(err);
    }
    TD_TRY(td_fetch_read(fetch, chunk->file, offset, bytes, chunk->head_size, err));
    if (td_checksum_of(bytes, chunk->head_size) != chunk->head_check) {
        return fail_head(fetch, chunk, err);
    }
    fetch->head_file = chunk->file;
    fetch->head_offset = offset;
    return TD_OK;
}

td_code td_chunk_read_head(td_fetch *fetch, const td_chunk *chunk, td_chunk_head *head,
                           td_error *err)
{
    TD_TRY(load_head(fetch, chunk, err));
    const td_head_counts *counts = (const td_head_counts *)fetch->head.data;
    if (chunk->head_size < sizeof *counts || counts->leaves > TD_CHUNK_LEAVES ||
        chunk->head_size != td_head_size_for(counts->leaves, counts->columns)) {
        return fail_head(fetch, chunk, err);
    }
    head->chunk = chunk;
    head->column_count = counts->columns;
    head->digests = (const td_digest *)(counts + 1);
    head->pieces = (const td_piece *)(head->digests + counts->leaves);
    head->ids = (const uint32_t *)(head->pieces + (size_t)counts->leaves * counts->columns);
    head->firsts[0] = chunk->first;
    size_t leaf = 0;
    for (; leaf < counts->leaves && head->firsts[leaf] < td_chunk_end(chunk); leaf++) {
        const td_digest *digest = &head->digests[leaf];
        if (digest->rows < 1 || digest->rows > TD_LEAF_ROWS || digest->finite < 0 ||
            digest->finite > digest->rows) {
            return fail_head(fetch, chunk, err);
        }
        head->firsts[leaf + 1] = head->firsts[leaf] + digest->rows;
    }
    head->leaf_count = leaf;
    return head->firsts[leaf] == td_chunk_end(chunk) ? TD_OK : fail_head(fetch, chunk, err);
}

size_t td_head_find_leaf(const td_chunk_head *head, int64_t position)
{
    size_t leaf = 0;
    while (leaf + 1 < head->leaf_count && head->firsts[leaf + 1] <= position) {
        leaf++;
    }
    return leaf;
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static td_code find_piece(const td_fetch *fetch, const td_chunk_head *head, size_t leaf,
                          td_column_form form, const td_piece **piece, td_error *err)
{
    const uint32_t *id =
        bsearch(&form.id, head->ids, head->column_count, sizeof form.id, compare_ids);
    *piece = id ? &head->pieces[leaf * head->column_count + (size_t)(id - head->ids)] : NULL;
    if (!id || (*piece)->raw_size > MOST_PIECE_SIZE ||
        (form.bounds && ((*piece)->raw_size == 0 || (*piece)->raw_size % TD_BOUND != 0))) {
        return fail_head(fetch, head->chunk, err);
    }
    return TD_OK;
}

static size_t part_size(const td_piece *piece, td_column_form form)
{
    return piece->raw_size - (form.bounds ? TD_BOUND : 0);
}

td_code td_leaf_measure(const td_fetch *fetch, const td_chunk_head *head, size_t leaf,
                        td_column_forms forms, size_t *sizes, td_error *err)
{
    for (size_t i = 0; i < forms.count; i++) {
        const td_piece *piece = NULL;
        TD_TRY(find_piece(fetch, head, leaf, forms.items[i], &piece, err));
        sizes[i] += part_size(piece, forms.items[i]);
    }
    return TD_OK;
}

static td_code decode(td_fetch *fetch, const td_chunk_head *head, const td_piece *piece,
                      void *target, td_error *err)
{
    const td_chunk *chunk = head->chunk;
    uint64_t begin = piece == head->pieces ? 0 : piece[-1].end;
    if (begin > piece->end || piece->end > chunk->size - chunk->head_size) {
        return fail_head(fetch, chunk, err);
    }
    size_t size = piece->end - begin;
    char *encoded = td_scratch_reserve(&fetch->encoded, fetch->arena, size);
    if (!encoded) {
        return td_fail_memory(err);
    }
    TD_TRY(td_fetch_read(fetch, chunk->file, chunk->offset + begin, encoded, size, err));
    td_code code =
        td_checksum_of(encoded, size) == piece->check
            ? td_codec_decode(&fetch->codec, (td_str){encoded, size}, target, piece->raw_size, err)
            : TD_ERR_IO;
    return code == TD_ERR_IO
               ? td_disk_fail_damaged(fetch->disk, chunk->file, chunk->offset + begin, err)
               : code;
}

td_code td_leaf_read(td_fetch *fetch, const td_chunk_head *head, size_t leaf, td_builder *builder,
                     td_error *err)
{
    td_prefix walk = {(size_t)head->digests[leaf].rows, (size_t)head->digests[leaf].rows};
    for (size_t i = 0; i < builder->forms.count; i++) {
        td_column_form form = builder->forms.items[i];
        const td_piece *piece = NULL;
        TD_TRY(find_piece(fetch, head, leaf, form, &piece, err));
        td_part part = {td_builder_extend(builder, i, part_size(piece, form)),
                        part_size(piece, form)};
        if (!part.data) {
            return td_fail_memory(err);
        }
        if (form.bounds) { /* its first number lands on the column's last, which is then put back */
            int64_t *at = (int64_t *)part.data - 1, last = at[0];
            part.data = (const char *)at;
            TD_TRY(decode(fetch, head, piece, at, err));
            td_bounds_continue(at + 1, last, part);
            at[0] = last;
        } else {
            TD_TRY(decode(fetch, head, piece, (char *)part.data, err));
        }
        if (!td_prefix_fits(&walk, &form, part)) {
            return fail_head(fetch, head->chunk, err);
        }
    }
    return TD_OK;
}

td_code td_leaf_read_column(td_fetch *fetch, const td_chunk_head *head, size_t leaf,
                            td_column_form form, void *target, td_error *err)
{
    const td_piece *piece = NULL;
    TD_TRY(find_piece(fetch, head, leaf, form, &piece, err));
    return piece->raw_size == (size_t)head->digests[leaf].rows * form.width
               ? decode(fetch, head, piece, target, err)
               : fail_head(fetch, head->chunk, err);
}
