/* Reading a chunk. Every byte that is read has passed a checksum. */
#ifndef TD_DISK_CHUNK_H
#define TD_DISK_CHUNK_H

#include "disk/builder.h"
#include "disk/fetch.h"
#include "disk/rest.h"

/* One column of one leaf. Bounds are stored with their first number. */
typedef struct td_piece {
    uint64_t end; /* of its encoded bytes, which start where the piece before ends */
    uint64_t raw_size;
    uint64_t check;
} td_piece;

/* A head is this, a digest for each leaf, each leaf's pieces, and the id of each column. */
typedef struct td_head_counts {
    uint32_t leaves, columns;
} td_head_counts;

static inline size_t td_head_size_for(size_t leaves, size_t columns)
{
    return sizeof(td_head_counts) + leaves * (sizeof(td_digest) + columns * sizeof(td_piece)) +
           columns * sizeof(uint32_t);
}

typedef struct td_chunk_head {
    const td_chunk *chunk;
    size_t leaf_count, column_count;
    const td_digest *digests;
    const td_piece *pieces;
    const uint32_t *ids;                 /* rising */
    int64_t firsts[TD_CHUNK_LEAVES + 1]; /* the position of each leaf, and the chunk's end */
} td_chunk_head;

/* It is good until the fetch reads another. */
td_code td_chunk_read_head(td_fetch *fetch, const td_chunk *chunk, td_chunk_head *head,
                           td_error *err);

/* The leaf that holds this position, or the first if it lies before them all. */
size_t td_head_find_leaf(const td_chunk_head *head, int64_t position);

/* Adds the size of each of a leaf's parts to `sizes`. */
td_code td_leaf_measure(const td_fetch *fetch, const td_chunk_head *head, size_t leaf,
                        td_column_forms forms, size_t *sizes, td_error *err);

/* Adds a leaf's rows to the builder, in its columns alone. */
td_code td_leaf_read(td_fetch *fetch, const td_chunk_head *head, size_t leaf, td_builder *builder,
                     td_error *err);

/* One column of elements that are `width` bytes each. */
td_code td_leaf_read_column(td_fetch *fetch, const td_chunk_head *head, size_t leaf,
                            td_column_form form, void *target, td_error *err);

#endif
