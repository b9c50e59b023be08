#include "query/window.h"

#include <inttypes.h>

#include "query/picks.h"
#include "query/result.h"
#include "tensor/layout.h"

#define BATCH 32

td_code td_window_check(td_window window, td_error *err)
{
    if (window.start > 0 || window.stop <= 0 || window.start < INT32_MIN ||
        window.stop > INT32_MAX) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected [a, b] with a <= 0 < b, each an int32, got [%" PRId64 ", %" PRId64
                       "]",
                       window.start, window.stop);
    }
    return TD_OK;
}

td_code td_edge_parse(td_str name, td_edge *edge, td_error *err)
{
    static const char *const names[] = {
        [TD_EDGE_SKIP] = "skip", [TD_EDGE_REPEAT] = "repeat", [TD_EDGE_ZERO] = "zero"};
    for (size_t i = 0; i < TD_COUNT(names); i++) {
        if (td_str_is(name, names[i])) {
            *edge = (td_edge)i;
            return TD_OK;
        }
    }
    return td_fail(err, TD_ERR_INVALID, "expected skip, repeat or zero, got \"%.*s\"",
                   TD_STR_ARG(name));
}

static td_code fail_not_whole(td_window window, int64_t position, td_neighbours around,
                              td_error *err)
{
    return td_fail(err, TD_ERR_RANGE,
                   "the window [%" PRId64 ", %" PRId64 "] at position %" PRId64
                   " is not whole: that row has %" PRId64 " neighbours before it and %" PRId64
                   " after; an edge of repeat or zero fills the rest",
                   window.start, window.stop, position, around.at, around.count - around.at - 1);
}

/* A batch is looked up before any of it is used, so that its cache misses overlap. */
static void find_neighbours(const td_episodes *episodes, td_row_range held, const int64_t *indices,
                            size_t count, td_neighbours *found)
{
    for (size_t i = 0; i < count; i++) {
        if (episodes) {
            found[i] = td_episodes_find(episodes, held.start + indices[i]);
            __builtin_prefetch(found[i].positions + found[i].at);
        } else {
            found[i] = (td_neighbours){.count = held.stop - held.start, .at = indices[i]};
        }
    }
}

td_code td_window_pick(td_window_picks *picks, const td_episodes *episodes, td_row_range held,
                       const int64_t *indices, size_t count, size_t max_size, td_arena *arena,
                       td_error *err)
{
    td_window window = picks->window;
    size_t total = td_size_multiply(count, (size_t)td_window_length(window));
    TD_TRY(td_result_check_size(td_size_multiply(total, sizeof(int64_t)), max_size,
                                "ask for fewer or shorter windows", err));
    int64_t *index = picks->indices = TD_ARENA_NEW(arena, int64_t, total);
    bool *real = picks->mask = TD_ARENA_NEW(arena, bool, total);
    if (!index || !real) {
        return td_fail_memory(err);
    }
    picks->dims[0] = (int64_t)count;
    picks->dims[1] = td_window_length(window);
    td_neighbours batch[BATCH];
    for (size_t i = 0; i < count; i++) {
        if (i % BATCH == 0) {
            find_neighbours(episodes, held, indices + i, TD_MIN(count - i, BATCH), batch);
        }
        td_neighbours around = batch[i % BATCH];
        if (window.edge == TD_EDGE_SKIP && !td_window_is_whole(window, around)) {
            return fail_not_whole(window, held.start + indices[i], around, err);
        }
        for (int64_t at = around.at + window.start; at < around.at + window.stop; at++) {
            int64_t nearest = TD_MIN(TD_MAX(at, 0), around.count - 1);
            *index++ = episodes ? around.positions[nearest] - held.start : nearest;
            *real++ = nearest == at;
        }
    }
    return TD_OK;
}

static td_code blank_missing(const td_window_picks *picks, td_arena *arena, td_value *rows,
                             td_error *err)
{
    size_t count = td_window_picks_count(picks);
    if (rows->array.split_count > 0 || td_dtype_is_text(rows->array.dtype)) {
        td_picks all = {.step = 1, .count = count, .total = count, .filled = picks->mask};
        return td_picks_copy(&all, rows, SIZE_MAX, arena, rows, err);
    }
    size_t size = td_array_data_size(&rows->array) / count;
    for (size_t i = 0; size > 0 && i < count; i++) {
        if (!picks->mask[i]) {
            memset((char *)rows->array.data + i * size, 0, size);
        }
    }
    return TD_OK;
}

/* The windows are one more level of splits, all of the same length. */
static bool add_splits(const int64_t outer[2], td_arena *arena, td_array *array)
{
    td_splits *splits = TD_ARENA_NEW(arena, td_splits, (size_t)array->split_count + 1);
    int64_t *bounds = TD_ARENA_NEW(arena, int64_t, (size_t)outer[0] + 1);
    if (!splits || !bounds) {
        return false;
    }
    for (int64_t i = 0; i <= outer[0]; i++) {
        bounds[i] = i * outer[1];
    }
    splits[0] = (td_splits){bounds, outer[0]};
    memcpy(splits + 1, array->splits, (size_t)array->split_count++ * sizeof *splits);
    array->splits = splits;
    return true;
}

static td_code split_row_axis(const int64_t outer[2], td_arena *arena, td_array *array,
                              td_error *err)
{
    size_t rank = (size_t)array->rank;
    if (rank >= TD_RANK_CEILING) {
        return td_fail_limit(err, "max_rank", TD_RANK_CEILING, rank + 1,
                             "its windows would have over %d dimensions", TD_RANK_CEILING);
    }
    int64_t *dims = TD_ARENA_NEW(arena, int64_t, rank + 1);
    if (!dims || (array->split_count > 0 && !add_splits(outer, arena, array))) {
        return td_fail_memory(err);
    }
    memcpy(dims, outer, 2 * sizeof *dims);
    memcpy(dims + 2, array->dims + 1, (rank - 1) * sizeof *dims);
    array->dims = dims;
    return td_layout_of_rows(array->layout, array->rank++, arena, &array->layout, err);
}

td_code td_window_shape(const td_window_picks *picks, td_arena *arena, td_value *rows,
                        td_error *err)
{
    if (rows->structure == TD_ARRAY) {
        if (picks->window.edge == TD_EDGE_ZERO && picks->dims[0] > 0) {
            TD_TRY(blank_missing(picks, arena, rows, err));
        }
        return split_row_axis(picks->dims, arena, &rows->array, err);
    }
    td_value *members = td_arena_copy(arena, rows->members, rows->count * sizeof *members);
    if (!members) {
        return td_fail_memory(err);
    }
    rows->members = members;
    for (size_t i = 0; i < rows->count; i++) {
        TD_TRY(td_window_shape(picks, arena, &members[i], err));
    }
    return TD_OK;
}
