#include "tensor/nest.h"

#include "tensor/convert.h"
#include "tensor/ragged.h"

void td_nest_start(td_nest *nest, const td_spec *hint, td_arena *arena)
{
    memset(nest, 0, offsetof(td_nest, waiting));
    nest->arena = arena;
    nest->target.dtype = hint ? hint->dtype : TD_DTYPE_UNKNOWN;
    nest->target.dtype_guessed = hint && hint->dtype_guessed;
    nest->leaf_depth = nest->holes_depth = -1;
}

/* Keeps the first reason. */
static td_code refuse(td_nest *nest, td_error *err)
{
    if (!nest->array.refusal) {
        nest->array.refusal = td_arena_copy(nest->arena, err, sizeof *err);
    }
    return nest->array.refusal ? TD_OK : td_fail_memory(err);
}

static td_code fail_uneven(int leaf_depth, int other_depth, td_error *err)
{
    return td_fail(
        err, TD_ERR_SHAPE,
        "inconsistent shape: the arrays are nested %d deep in one place and %d in another",
        leaf_depth, other_depth);
}

static td_code measure_lists(td_nest *nest, int depth, int64_t length, int64_t runs, int64_t total,
                             td_error *err)
{
    if (depth >= TD_RANK_CEILING) {
        /* The limit's own figure is not known here, only that it is lower. */
        td_error_set(err, TD_ERR_LIMIT, "more than %d dimensions are past max_rank",
                     TD_RANK_CEILING);
        td_error_add_text(err, "limit", "max_rank");
        return TD_ERR_LIMIT;
    }
    td_nest_level *level = &nest->levels[depth];
    if (depth == nest->rank) {
        *level = (td_nest_level){.length = length};
        nest->rank++;
    }
    level->length = level->length == length ? length : TD_RAGGED;
    if (__builtin_add_overflow(level->runs, runs, &level->runs) ||
        __builtin_add_overflow(level->total, total, &level->total)) {
        return td_fail_memory(err);
    }
    return TD_OK;
}

static td_code measure_leaves(td_nest *nest, int depth, td_dtype dtype, td_error *err)
{
    if (nest->leaf_depth >= 0 && nest->leaf_depth != depth) {
        return fail_uneven(nest->leaf_depth, depth, err);
    }
    nest->leaf_depth = depth;
    nest->dtypes |= 1U << dtype;
    return TD_OK;
}

static void add_run(int64_t **next, int64_t length)
{
    (*next)[1] = (*next)[0] + length;
    ++*next;
}

td_code td_nest_list(td_nest *nest, int depth, size_t length, td_error *err)
{
    if (!nest->filling) {
        return measure_lists(nest, depth, (int64_t)length, 1, (int64_t)length, err);
    }
    if (nest->levels[depth].next) {
        add_run(&nest->levels[depth].next, (int64_t)length);
    }
    return TD_OK;
}

static td_code put_numbers(td_nest *nest, td_dtype dtype, const void *data, size_t count,
                           td_error *err)
{
    if (count == 0 || nest->array.refusal) {
        return TD_OK;
    }
    if (td_convert_for(&nest->target, dtype, data, nest->next, count, err)) {
        return refuse(nest, err);
    }
    nest->next += count * td_dtype_size(nest->target.dtype);
    return TD_OK;
}

static td_code put_waiting(td_nest *nest, td_error *err)
{
    size_t count = nest->waiting_count;
    nest->waiting_count = 0;
    return put_numbers(nest, nest->waiting_dtype, nest->waiting, count, err);
}

td_code td_nest_number(td_nest *nest, int depth, td_dtype dtype, uint64_t bits, td_error *err)
{
    if (!nest->filling) {
        nest->has_huge |= dtype == TD_UINT64;
        nest->has_negative |= dtype == TD_INT64 && (int64_t)bits < 0;
        return measure_leaves(nest, depth, dtype == TD_UINT64 ? TD_INT64 : dtype, err);
    }
    dtype = dtype == TD_BOOL ? TD_INT64 : dtype;
    if (dtype != nest->waiting_dtype || nest->waiting_count == TD_COUNT(nest->waiting)) {
        TD_TRY(put_waiting(nest, err));
        nest->waiting_dtype = dtype;
    }
    nest->waiting[nest->waiting_count++] = bits;
    return TD_OK;
}

static td_code put_text(td_nest *nest, td_dtype dtype, td_str text, td_error *err)
{
    if (nest->array.refusal) {
        return TD_OK;
    }
    if (!nest->next_offset) {
        td_error_set(err, TD_ERR_DTYPE, "expected %s, got %s", td_dtype_name(nest->target.dtype),
                     td_dtype_name(dtype));
        return refuse(nest, err);
    }
    if (text.size > 0) {
        nest->next = mempcpy(nest->next, text.data, text.size);
    }
    add_run(&nest->next_offset, (int64_t)text.size);
    return TD_OK;
}

td_code td_nest_text(td_nest *nest, int depth, td_dtype dtype, td_str text, td_error *err)
{
    if (nest->filling) {
        return put_text(nest, dtype, text, err);
    }
    nest->text_size += text.size;
    return measure_leaves(nest, depth, dtype, err);
}

static td_code put_array(td_nest *nest, const td_array *array, td_error *err)
{
    if (td_dtype_is_text(array->dtype)) {
        for (int64_t i = 0; i < array->count; i++) {
            TD_TRY(put_text(nest, array->dtype, td_array_text(array, i), err));
        }
        return TD_OK;
    }
    td_array flat;
    TD_TRY(put_waiting(nest, err));
    TD_TRY(td_array_relayout(array, NULL, nest->arena, &flat, err));
    return put_numbers(nest, flat.dtype, flat.data, (size_t)flat.count, err);
}

td_code td_nest_array(td_nest *nest, int depth, const td_array *array, td_error *err)
{
    int64_t runs = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        int64_t length = array->dims[axis];
        const td_splits *splits = length == TD_RAGGED ? &array->splits[axis - 1] : NULL;
        int64_t total = splits ? td_splits_total(*splits) : runs * length;
        if (!nest->filling) {
            TD_TRY(measure_lists(nest, depth + axis, length, runs, total, err));
        }
        td_nest_level *level = &nest->levels[depth + axis];
        for (int64_t i = 0; level->next && i < runs; i++) {
            add_run(&level->next, splits ? td_splits_length(*splits, i) : length);
        }
        runs = total;
    }
    if (nest->filling) {
        return put_array(nest, array, err);
    }
    nest->has_arrays = true;
    nest->text_size += td_dtype_is_text(array->dtype) ? td_array_data_size(array) : 0;
    return measure_leaves(nest, depth + array->rank, array->dtype, err);
}

td_code td_nest_hole(td_nest *nest, int depth, td_error *err)
{
    bool even = nest->holes_depth < 0 || nest->holes_depth == depth;
    nest->holes_depth = even ? depth : TD_RANK_CEILING + 1;
    return refuse(nest, err);
}

static td_code guess_dtype(td_nest *nest, td_error *err)
{
    td_dtype guess = nest->dtypes ? TD_DTYPE_UNKNOWN : TD_FLOAT64;
    for (uint32_t left = nest->dtypes; left; left &= left - 1) {
        guess = td_dtype_promote(guess, (td_dtype)__builtin_ctz(left));
        if (guess == TD_DTYPE_UNKNOWN) {
            td_error_set(err, TD_ERR_DTYPE, "expected numbers or text, got both in one array");
            return refuse(nest, err);
        }
    }
    /* No new buffer takes such an integer, but a metric or an accumulator may want it as a float.
     */
    bool only_unsigned = nest->has_huge && !nest->has_negative && !nest->has_arrays;
    nest->target.dtype = guess == TD_INT64 && only_unsigned ? TD_UINT64 : guess;
    return TD_OK;
}

/* Room for count + 1 bounds, of which the first is 0. */
static int64_t *start_bounds(int64_t count, td_arena *arena)
{
    int64_t *bounds = TD_ARENA_NEW(arena, int64_t, (size_t)count + 1);
    if (bounds) {
        bounds[0] = 0;
    }
    return bounds;
}

static bool plan_shape(td_nest *nest)
{
    td_array *array = &nest->array;
    int64_t *dims = TD_ARENA_NEW(nest->arena, int64_t, nest->rank);
    for (int i = 0; dims && i < nest->rank; i++) {
        dims[i] = nest->levels[i].length;
        array->split_count = dims[i] == TD_RAGGED ? i : array->split_count;
    }
    td_splits *splits = TD_ARENA_NEW(nest->arena, td_splits, array->split_count);
    bool ok = dims && splits;
    for (int k = 0; ok && k < array->split_count; k++) {
        td_nest_level *level = &nest->levels[k + 1];
        level->next = start_bounds(level->runs, nest->arena);
        splits[k] = (td_splits){level->next, level->runs};
        ok = level->next != NULL;
    }
    array->rank = nest->rank;
    array->dims = dims;
    array->splits = array->split_count ? splits : NULL;
    array->count = nest->rank ? nest->levels[nest->rank - 1].total : 1;
    return ok;
}

static bool plan_data(td_nest *nest)
{
    td_array *array = &nest->array;
    array->dtype = nest->target.dtype;
    if (!td_dtype_is_text(array->dtype)) {
        array->data = nest->next =
            td_arena_array(nest->arena, (size_t)array->count, td_dtype_size(array->dtype));
        return array->data != NULL;
    }
    array->data = nest->next = td_arena_alloc(nest->arena, nest->text_size);
    array->offsets = nest->next_offset = start_bounds(array->count, nest->arena);
    return array->data && array->offsets;
}

td_code td_nest_plan(td_nest *nest, td_error *err)
{
    if (nest->leaf_depth >= 0 && nest->leaf_depth != nest->rank) {
        return fail_uneven(nest->leaf_depth, nest->rank, err);
    }
    if (nest->holes_depth >= 0 && nest->holes_depth != nest->leaf_depth) {
        nest->array.rank = TD_UNKNOWN_RANK;
        return TD_OK;
    }
    if (nest->target.dtype == TD_DTYPE_UNKNOWN) {
        TD_TRY(guess_dtype(nest, err));
    }
    nest->array.bare = !nest->has_arrays;
    nest->array.open_rank = nest->leaf_depth < 0;
    nest->filling = true;
    return plan_shape(nest) && plan_data(nest) ? TD_OK : td_fail_memory(err);
}

td_code td_nest_finish(td_nest *nest, td_array *array, td_error *err)
{
    TD_TRY(put_waiting(nest, err));
    *array = nest->array;
    if (array->refusal) {
        array->dtype = TD_DTYPE_UNKNOWN;
        array->count = 0;
    }
    return TD_OK;
}
