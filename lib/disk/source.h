/* Some consecutive rows of an entry at one instant, wherever they lie. The older may be at rest and
 * the newer in memory, and some may be both. Any thread may read a source that is held
 * (store/hold.h). Results live in the arena, or borrow from the source or from the fetch. */
#ifndef TD_DISK_SOURCE_H
#define TD_DISK_SOURCE_H

#include "disk/pack_file.h"
#include "query/gather.h"

typedef struct td_source {
    const td_spec *spec;
    td_column_forms forms; /* none if the entry has no rows */
    td_row_kind kind;
    int64_t first, end; /* positions */

    td_rest rest;
    td_disk_file **files; /* that `rest` names, if it is held */
    size_t file_count;

    int64_t memory_first; /* from here to `end` */
    const td_part *memory;

    /* Of a metric's leaves in memory, each of TD_LEAF_ROWS. */
    const td_digest *digests;
    size_t digest_count;
    int64_t digests_first;
} td_source;

static inline bool td_source_needs_disk(const td_source *source)
{
    return source->first < TD_MIN(source->memory_first, source->end);
}

/* Each of these three changes the source so that it has less, and borrows what it had. */
td_code td_source_narrow(td_source *source, int64_t first, int64_t end, td_arena *arena,
                         td_error *err);
td_code td_source_select(td_source *source, td_member_keys fields, td_arena *arena, td_error *err);
td_code td_source_find_field(td_source *source, td_member_keys path, td_arena *arena,
                             td_error *err);

/* About the bytes of its rows. */
size_t td_source_size(const td_source *source);

/* All its rows, side by side. `fetch` may be NULL unless the source needs the disk. Rows in memory
 * are borrowed, and large columns at rest are mapped. */
td_code td_source_read_parts(const td_source *source, td_fetch *fetch, td_arena *arena,
                             const td_part **parts, td_error *err);
td_code td_source_read(const td_source *source, td_fetch *fetch, td_arena *arena, td_value *rows,
                       td_error *err);

/* As td_gather and td_gather_stride, with rows counted from the source's first. They read only the
 * leaves or blocks that they need. */
td_code td_source_gather(const td_source *source, td_fetch *fetch, const int64_t *indices,
                         size_t count, size_t max_size, td_arena *arena, td_value *result,
                         td_error *err);
td_code td_source_gather_stride(const td_source *source, td_fetch *fetch, td_stride stride,
                                td_repeats repeats, size_t max_size, td_arena *arena,
                                td_value *result, td_error *err);

/* `limit` if rows of that size are more than the fetch is allowed. */
td_code td_fetch_check_size(const td_fetch *fetch, size_t size, td_error *err);

#endif
