/* Picks rows that may be at rest. Where they lie close together, all between them is read too. */
#include <stdlib.h>

#include "disk/stream.h"
#include "query/result.h"

/* Reading one row on its own costs about as much as reading this many bytes along with others. */
#define COST_IN_STREAM (16 * TD_KIB)
#define COST_IN_CHUNK TD_KIB

typedef struct pick {
    int64_t position;
    size_t place; /* in the result */
} pick;

static bool are_close(const td_source *source, size_t count)
{
    size_t cost = source->rest.streams ? COST_IN_STREAM : COST_IN_CHUNK;
    return !td_source_needs_disk(source) || td_source_size(source) / cost <= count;
}

/* What is only passed over does not count as a result, and is not for a client to map. */
static td_code read_all(const td_source *source, td_fetch *fetch, td_arena *arena, td_value *rows,
                        td_error *err)
{
    if (fetch) {
        fetch->max_size = SIZE_MAX;
        fetch->will_share = false;
    }
    return td_source_read(source, fetch, arena, rows, err);
}

/* It is exact for the columns that do not vary. */
static td_code start_result(const td_source *source, size_t count, size_t max_size, td_arena *arena,
                            td_builder *result, td_error *err)
{
    size_t *sizes = TD_ARENA_NEW(arena, size_t, source->forms.count), total = 0, items = count;
    if (!sizes) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < source->forms.count; i++) {
        const td_column_form *form = &source->forms.items[i];
        sizes[i] =
            td_size_multiply(td_size_multiply(items, form->scale), form->bounds ? TD_BOUND : 1);
        total = td_size_add(total, sizes[i]);
        items = form->bounds ? 0 : count;
    }
    TD_TRY(td_result_check_size(total, max_size, "ask for fewer rows", err));
    return td_builder_start(result, source->forms, sizes, arena) ? TD_OK : td_fail_memory(err);
}

/* The leaf that was read last. */
typedef struct open_leaf {
    td_builder rows;
    int64_t first, end;
} open_leaf;

static td_code open_leaf_at(const td_source *source, td_fetch *fetch, int64_t position,
                            open_leaf *leaf, td_error *err)
{
    td_chunk_head head;
    TD_TRY(td_chunk_read_head(
        fetch, &source->rest.chunks[td_rest_find_chunk(&source->rest, position)], &head, err));
    size_t index = td_head_find_leaf(&head, position);
    for (size_t i = 0; i < source->forms.count; i++) {
        leaf->rows.parts[i].size = 0;
    }
    leaf->first = head.firsts[index];
    leaf->end = head.firsts[index + 1];
    return td_leaf_read(fetch, &head, index, &leaf->rows, err);
}

static td_code add_picks(const td_source *source, td_fetch *fetch, const pick *picks, size_t count,
                         size_t max_size, td_builder *result, td_error *err)
{
    td_part *row = TD_ARENA_NEW(fetch->arena, td_part, source->forms.count);
    open_leaf leaf = {.end = INT64_MIN};
    if (!row) {
        return td_fail_memory(err);
    }
    TD_TRY(start_result(source, 0, SIZE_MAX, fetch->arena, &leaf.rows, err));
    for (size_t i = 0; i < count && !td_arena_is_unwanted(fetch->arena); i++) {
        int64_t position = picks[i].position;
        bool in_memory = position >= source->memory_first;
        if (!in_memory && source->rest.streams) {
            TD_TRY(td_streams_read_row(source, fetch, position, result, err));
        } else {
            if (!in_memory && position >= leaf.end) {
                TD_TRY(open_leaf_at(source, fetch, position, &leaf, err));
            }
            int64_t index = position - (in_memory ? source->memory_first : leaf.first);
            td_parts_slice(source->forms, in_memory ? source->memory : leaf.rows.parts, index,
                           index + 1, row);
            if (!td_builder_add(result, row)) {
                return td_fail_memory(err);
            }
        }
        TD_TRY(td_result_check_size(td_parts_size(result->parts, source->forms.count), max_size,
                                    "ask for fewer rows", err));
    }
    return td_fetch_check_wanted(fetch, err);
}

static int by_position(const void *a, const void *b)
{
    int64_t x = ((const pick *)a)->position, y = ((const pick *)b)->position;
    return (x > y) - (x < y);
}

/* Rows in chunks are read in rising order, so that each leaf is decoded once, and then put in
 * theirs. */
static td_code gather_apart(const td_source *source, td_fetch *fetch, const int64_t *indices,
                            size_t count, size_t max_size, td_value *result, td_error *err)
{
    td_arena *arena = fetch->arena;
    td_builder built;
    TD_TRY(start_result(source, count, max_size, arena, &built, err));
    pick *picks = TD_ARENA_NEW(arena, pick, count);
    int64_t *order = TD_ARENA_NEW(arena, int64_t, count);
    if (!picks || !order) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        picks[i] = (pick){source->first + indices[i], i};
    }
    if (!source->rest.streams) {
        qsort(picks, count, sizeof *picks, by_position);
    }
    TD_TRY(add_picks(source, fetch, picks, count, max_size, &built, err));
    if (!td_parts_value(built.parts, source->spec, (int64_t)count, arena, result)) {
        return td_fail_memory(err);
    }
    if (source->rest.streams) {
        return TD_OK;
    }
    for (size_t i = 0; i < count; i++) {
        order[picks[i].place] = (int64_t)i;
    }
    td_value sorted = *result;
    return td_gather(&sorted, order, count, max_size, arena, result, err);
}

td_code td_source_gather(const td_source *source, td_fetch *fetch, const int64_t *indices,
                         size_t count, size_t max_size, td_arena *arena, td_value *result,
                         td_error *err)
{
    if (!are_close(source, count)) {
        return gather_apart(source, fetch, indices, count, max_size, result, err);
    }
    td_value rows;
    TD_TRY(read_all(source, fetch, arena, &rows, err));
    return td_gather(&rows, indices, count, max_size, arena, result, err);
}

td_code td_source_gather_stride(const td_source *source, td_fetch *fetch, td_stride stride,
                                td_repeats repeats, size_t max_size, td_arena *arena,
                                td_value *result, td_error *err)
{
    td_value rows;
    size_t count = (size_t)stride.count;
    if (stride.step == 1 && !repeats.counts) {
        TD_TRY(td_source_read(source, fetch, arena, &rows, err));
    } else if (are_close(source, count)) {
        TD_TRY(read_all(source, fetch, arena, &rows, err));
    } else {
        int64_t *indices = TD_ARENA_NEW(arena, int64_t, count);
        if (!indices) {
            return td_fail_memory(err);
        }
        for (size_t i = 0; i < count; i++) {
            indices[i] = stride.first + (int64_t)i * stride.step;
        }
        TD_TRY(gather_apart(source, fetch, indices, count, repeats.counts ? SIZE_MAX : max_size,
                            &rows, err));
        stride = (td_stride){0, 1, stride.count};
    }
    return td_gather_stride(&rows, stride, repeats, max_size, arena, result, err);
}
