#include "query/picks.h"

#include "query/result.h"

/* Random rows miss the cache, so this many are asked for before they are needed. */
#define PICKS_AHEAD 16
#define CACHE_LINE ((size_t)64)
#define PREFETCHED_BYTES (8 * CACHE_LINE) /* of a row; the processor follows on by itself */

typedef struct span {
    int64_t start, stop;
} span;

/* How much of each part of an array some rows take. */
typedef struct extent {
    size_t
        runs[TD_RANK_CEILING + 1]; /* of each level of splits, then what the last level divides */
    size_t elements, bytes;
} extent;

static inline int64_t picked_row(const td_picks *picks, size_t i)
{
    return picks->indices ? picks->indices[i] : picks->first + (int64_t)i * picks->step;
}

static inline size_t picked_times(const td_picks *picks, size_t i)
{
    const td_repeats *repeats = &picks->repeats;
    return repeats->counts ? (size_t)repeats->counts[repeats->for_each ? i : 0] : 1;
}

static span span_within(const int64_t *bounds, span runs)
{
    return (span){bounds[runs.start] - bounds[0], bounds[runs.stop] - bounds[0]};
}

/* The elements that the fixed dimensions after the last ragged one hold. */
static int64_t inner_count(const td_array *array)
{
    int64_t outer = array->dims[0];
    if (array->split_count > 0) {
        td_splits last = array->splits[array->split_count - 1];
        outer = last.at[last.count] - last.at[0];
    }
    return outer ? array->count / outer : 0;
}

static bool rows_vary(const td_array *array)
{
    return array->split_count > 0 || (td_dtype_is_text(array->dtype) && array->count > 0);
}

/* Whether a pick has nothing in this level of splits, or in the text that follows the last. */
static bool is_left_empty(const td_picks *picks, size_t i, const td_array *array, int level)
{
    return picks->filled && !picks->filled[i] &&
           (level == array->split_count || array->dims[level + 1] == TD_RAGGED);
}

static void grow(size_t *total, span part, size_t times)
{
    *total = td_size_add(*total, td_size_multiply((size_t)(part.stop - part.start), times));
}

static void measure(const td_picks *picks, const td_array *array, extent *size)
{
    int64_t inner = inner_count(array);
    int levels = array->split_count;
    memset(size->runs, 0, ((size_t)levels + 1) * sizeof(size_t));
    size->runs[0] = picks->total;
    size->bytes = 0;
    for (size_t i = 0, count = rows_vary(array) ? picks->count : 0; i < count; i++) {
        size_t times = picked_times(picks, i);
        span part = {picked_row(picks, i), picked_row(picks, i) + 1};
        for (int level = 0; level < levels; level++) {
            part = is_left_empty(picks, i, array, level)
                       ? (span){0}
                       : span_within(array->splits[level].at, part);
            grow(&size->runs[level + 1], part, times);
        }
        if (td_dtype_is_text(array->dtype) && !is_left_empty(picks, i, array, levels)) {
            part = span_within(array->offsets, (span){part.start * inner, part.stop * inner});
            grow(&size->bytes, part, times);
        }
    }
    size->elements = td_size_multiply(size->runs[levels], (size_t)inner);
    if (!td_dtype_is_text(array->dtype)) {
        size->bytes = td_size_multiply(size->elements, td_dtype_size(array->dtype));
    }
}

static size_t result_size(const td_picks *picks, const td_value *rows)
{
    if (rows->structure != TD_ARRAY) {
        size_t total = 0;
        for (size_t i = 0; i < rows->count; i++) {
            total = td_size_add(total, result_size(picks, &rows->members[i]));
        }
        return total;
    }
    const td_array *array = &rows->array;
    extent size;
    measure(picks, array, &size);
    if (size.runs[array->split_count] > INT64_MAX) {
        return SIZE_MAX; /* items of no bytes, but too many for the last splits to count */
    }
    size_t bounds = td_dtype_is_text(array->dtype) ? size.elements : 0;
    for (int level = 0; level < array->split_count; level++) {
        bounds = td_size_add(bounds, size.runs[level]);
    }
    return td_size_add(size.bytes, td_size_multiply(bounds, sizeof(int64_t)));
}

static inline void prefetch_row(const char *row, size_t size)
{
    size = TD_MIN(size, PREFETCHED_BYTES);
    for (size_t offset = 0; offset < size; offset += CACHE_LINE) {
        __builtin_prefetch(row + offset);
    }
    if (size > sizeof(int64_t)) {
        __builtin_prefetch(row + size - 1);
    }
}

static inline __attribute__((always_inline)) void copy_sized(td_picks picks, const char *data,
                                                             size_t size, char *target)
{
    size_t ahead = 0;
    for (size_t i = 0; i < picks.count; i++) {
        for (; ahead < TD_MIN(i + PICKS_AHEAD, picks.count); ahead++) {
            prefetch_row(data + (size_t)picked_row(&picks, ahead) * size, size);
        }
        const char *row = data + (size_t)picked_row(&picks, i) * size;
        for (size_t times = picked_times(&picks, i); times > 0; times--, target += size) {
            memcpy(target, row, size);
        }
    }
}

static void copy_even_rows(const td_picks *picks, const char *data, size_t size, char *target)
{
    /* With a constant size, a copy is one move. */
    if (size == 1) {
        copy_sized(*picks, data, 1, target);
    } else if (size == 4) {
        copy_sized(*picks, data, 4, target);
    } else if (size == 8) {
        copy_sized(*picks, data, 8, target);
    } else {
        copy_sized(*picks, data, size, target);
    }
}

/* Adds the bounds of `runs` after the one at `*last`, and returns what they cover. */
static span append_bounds(const int64_t *bounds, span runs, bool empty, int64_t **last)
{
    int64_t *target = *last, base = *target;
    for (int64_t run = runs.start; run < runs.stop; run++) {
        *++target = base + (empty ? 0 : bounds[run + 1] - bounds[runs.start]);
    }
    *last = target;
    return empty ? (span){0} : span_within(bounds, runs);
}

/* `bounds` are the result's splits, level by level, and then its offsets if it is text. */
static void copy_varying_rows(const td_picks *picks, const td_array *array, int64_t **bounds,
                              char *target)
{
    int64_t inner = inner_count(array);
    int levels = array->split_count;
    bool text = td_dtype_is_text(array->dtype);
    size_t unit = text ? 1 : td_dtype_size(array->dtype);
    for (size_t i = 0; i < picks->count; i++) {
        for (size_t times = picked_times(picks, i); times > 0; times--) {
            span part = {picked_row(picks, i), picked_row(picks, i) + 1};
            for (int level = 0; level < levels; level++) {
                part = append_bounds(array->splits[level].at, part,
                                     is_left_empty(picks, i, array, level), &bounds[level]);
            }
            part = (span){part.start * inner, part.stop * inner};
            if (text) {
                part = append_bounds(array->offsets, part, is_left_empty(picks, i, array, levels),
                                     &bounds[levels]);
            }
            if (part.stop > part.start) {
                target = mempcpy(target, (const char *)array->data + (size_t)part.start * unit,
                                 (size_t)(part.stop - part.start) * unit);
            }
        }
    }
}

static int64_t *new_bounds(size_t runs, td_arena *arena)
{
    int64_t *bounds = TD_ARENA_NEW(arena, int64_t, runs + 1);
    if (bounds) {
        bounds[0] = 0;
    }
    return bounds;
}

static td_code copy_array(const td_picks *picks, const td_array *array, td_arena *arena,
                          td_array *result, td_error *err)
{
    extent size;
    measure(picks, array, &size);
    int levels = array->split_count;
    int64_t *dims = td_arena_copy(arena, array->dims, (size_t)array->rank * sizeof(int64_t));
    td_splits *splits = TD_ARENA_NEW(arena, td_splits, (size_t)levels);
    char *data = td_dtype_is_text(array->dtype)
                     ? td_arena_alloc(arena, size.bytes)
                     : td_arena_alloc_result(arena, size.bytes, TD_FILLED_NOW);
    if (!dims || !splits || !data) {
        return td_fail_memory(err);
    }
    dims[0] = (int64_t)picks->total;
    *result = (td_array){.dtype = array->dtype,
                         .rank = array->rank,
                         .dims = dims,
                         .layout = array->layout,
                         .split_count = levels,
                         .splits = splits,
                         .count = (int64_t)size.elements,
                         .data = data};
    int64_t *bounds[TD_RANK_CEILING + 1];
    for (int level = 0; level < levels; level++) {
        bounds[level] = new_bounds(size.runs[level], arena);
        if (!bounds[level]) {
            return td_fail_memory(err);
        }
        splits[level] = (td_splits){bounds[level], (int64_t)size.runs[level]};
    }
    if (td_dtype_is_text(array->dtype)) {
        result->offsets = bounds[levels] = new_bounds(size.elements, arena);
        if (!result->offsets) {
            return td_fail_memory(err);
        }
    }
    if (rows_vary(array)) {
        copy_varying_rows(picks, array, bounds, data);
    } else if (size.bytes > 0) {
        copy_even_rows(picks, array->data, size.bytes / picks->total, data);
    }
    return TD_OK;
}

static td_code copy_value(const td_picks *picks, const td_value *rows, td_arena *arena,
                          td_value *result, td_error *err)
{
    td_value copy = *rows;
    if (rows->structure == TD_ARRAY) {
        TD_TRY(copy_array(picks, &rows->array, arena, &copy.array, err));
    } else {
        td_value *members = TD_ARENA_NEW(arena, td_value, rows->count);
        if (!members) {
            return td_fail_memory(err);
        }
        for (size_t i = 0; i < rows->count; i++) {
            TD_TRY(copy_value(picks, &rows->members[i], arena, &members[i], err));
        }
        copy.members = members;
    }
    *result = copy;
    return TD_OK;
}

td_code td_picks_copy(const td_picks *picks, const td_value *rows, size_t max_size, td_arena *arena,
                      td_value *result, td_error *err)
{
    TD_TRY(td_result_check_size(result_size(picks, rows), max_size, "ask for fewer rows", err));
    return copy_value(picks, rows, arena, result, err);
}
