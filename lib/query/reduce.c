#include <stdalign.h>

#include "query/reduction.h"
#include "tensor/convert.h"

typedef struct range {
    size_t start, stop;
} range;

typedef struct summary_room {
    alignas(64) char bytes[(TD_SUMMARY_CELLS + TD_LANES) * TD_SUMMARY_CELL_MAX];
} summary_room;

static range nth_range(size_t n, size_t each, size_t total)
{
    return (range){n * each, n * each + TD_MIN(each, total - n * each)};
}

static td_summary summary_of_chunk(const td_reduction *plan, size_t chunk, size_t cell)
{
    char *memory = plan->summaries + chunk * td_summary_size(&plan->statistic, plan->cells);
    td_summary all = td_summary_in(&plan->statistic, plan->cells, memory);
    return td_summary_from(&all, cell);
}

static char *target_of(const td_reduction *plan, size_t cell)
{
    return plan->target + cell * td_dtype_size(td_dtype_part(plan->result.dtype));
}

static void store(td_reduction *plan, const td_summary *summary, size_t cell, size_t count)
{
    if (!td_summary_store(&plan->statistic, summary, count, target_of(plan, cell))) {
        atomic_store_explicit(&plan->cell_failed, true, memory_order_relaxed);
    }
}

/* The block of one group, from `row` on, and within `columns`. */
static td_cell_block block_at(const td_cell_block *whole, size_t group, size_t row, range columns)
{
    size_t element = (td_cell_block_first_row(whole, group) + row) * whole->stride + columns.start;
    return (td_cell_block){whole->dtype,
                           whole->data + element * td_dtype_size(whole->dtype),
                           1,
                           td_cell_block_row_count(whole, group) - row,
                           NULL,
                           columns.stop - columns.start,
                           whole->stride};
}

/* How many of `groups`, from the first, fit in one block. */
static size_t count_fitting(const td_cell_block *whole, range groups, size_t most_rows)
{
    size_t most = TD_MIN(groups.stop - groups.start, TD_SUMMARY_CELLS / whole->width);
    if (!whole->splits) {
        return TD_MIN(most, most_rows / TD_MAX(whole->rows, 1));
    }
    const int64_t *at = whole->splits + groups.start;
    size_t count = 0;
    while (count < most && (size_t)(at[count + 1] - at[0]) <= most_rows) {
        count++;
    }
    return count;
}

/* Summarises `rows` of one group, at most `most_rows` at a time. */
static void summarize_group(const td_reduction *plan, size_t group, range rows, range columns,
                            size_t most_rows, const td_summary *total)
{
    summary_room room;
    td_summary later = td_summary_in(&plan->statistic, columns.stop - columns.start, &room);
    size_t row = rows.start;
    do {
        td_cell_block block = block_at(&plan->whole, group, row, columns);
        block.rows = TD_MIN(most_rows, rows.stop - row);
        if (row == rows.start) {
            td_summarize(&plan->statistic, &block, row, NULL, total);
        } else {
            td_summarize(&plan->statistic, &block, row, total, &later);
            td_summary_merge(&plan->statistic, total, &later, block.width);
        }
        row += block.rows;
    } while (row < rows.stop);
}

/* Reduces columns that are few enough for one block. */
static void run_strip(td_reduction *plan, range groups, size_t chunk, range columns)
{
    const td_cell_block *whole = &plan->whole;
    size_t width = columns.stop - columns.start;
    size_t most_rows = td_summary_block_limits(&plan->statistic).elements / width;
    summary_room room;
    while (groups.start < groups.stop) {
        size_t group = groups.start, cell = group * whole->width + columns.start;
        size_t count =
            width == whole->width ? TD_MAX(count_fitting(whole, groups, most_rows), 1) : 1;
        td_summary total = td_summary_in(&plan->statistic, count * width, &room);
        if (count > 1) {
            td_cell_block block = block_at(whole, group, 0, columns);
            block.groups = count;
            block.splits = whole->splits ? whole->splits + group : NULL;
            td_summarize(&plan->statistic, &block, 0, NULL, &total);
        } else {
            range rows = plan->summaries ? nth_range(chunk, plan->part_rows, whole->rows)
                                         : (range){0, td_cell_block_row_count(whole, group)};
            summarize_group(plan, group, rows, columns, most_rows, &total);
        }
        if (plan->summaries) {
            td_summary kept = summary_of_chunk(plan, chunk, cell);
            td_summary_copy(&kept, &total, count * width);
        } else {
            store(plan, &total, cell, count * width);
        }
        groups.start += count;
    }
}

static void run_piece(td_reduction *plan, range groups, size_t chunk, range columns)
{
    size_t strip = td_summary_block_limits(&plan->statistic).width;
    for (size_t column = columns.start; column < columns.stop; column += strip) {
        run_strip(plan, groups, chunk, (range){column, TD_MIN(column + strip, columns.stop)});
    }
}

/* The first ragged group that starts in `part` or a later one. */
static size_t first_ragged_group(const td_reduction *plan, size_t part)
{
    range candidates = {0, plan->whole.groups};
    while (candidates.start < candidates.stop) {
        size_t middle = candidates.start + (candidates.stop - candidates.start) / 2;
        if (td_cell_block_first_row(&plan->whole, middle) + middle < part * plan->part_rows) {
            candidates.start = middle + 1;
        } else {
            candidates.stop = middle;
        }
    }
    return candidates.start;
}

static void run_quantiles(const td_reduction *plan, range cells, double *scratch)
{
    const td_cell_block *whole = &plan->whole;
    size_t spacing = (size_t)(target_of(plan, plan->cells) - plan->target);
    for (size_t cell = cells.start; cell < cells.stop; cell++) {
        size_t column = cell % whole->width;
        td_cell_block block = block_at(whole, cell / whole->width, 0, (range){column, column + 1});
        td_quantiles_store(&plan->quantiles, &block, plan->statistic.skip_nan, scratch,
                           target_of(plan, cell), spacing);
    }
}

size_t td_reduction_part_count(const td_reduction *reduction)
{
    return reduction->part_count;
}

void td_reduction_run_part(td_reduction *reduction, size_t part)
{
    td_reduction *plan = reduction;
    const td_cell_block *whole = &plan->whole;
    bool quantiles = plan->statistic.op == TD_OP_QUANTILE;
    if (!plan->target) {
        return;
    }
    if (whole->splits) {
        range groups = {first_ragged_group(plan, part), first_ragged_group(plan, part + 1)};
        if (quantiles) {
            run_quantiles(plan, (range){groups.start * whole->width, groups.stop * whole->width},
                          plan->scratch + td_cell_block_first_row(whole, groups.start));
        } else {
            run_piece(plan, groups, 0, (range){0, whole->width});
        }
    } else if (quantiles) {
        run_quantiles(plan, nth_range(part, plan->part_groups, plan->cells),
                      plan->scratch + part * whole->rows);
    } else {
        size_t piece = part / plan->span_count;
        run_piece(plan, nth_range(piece / plan->chunk_count, plan->part_groups, whole->groups),
                  piece % plan->chunk_count,
                  nth_range(part % plan->span_count, plan->span, whole->width));
    }
}

static void merge_chunks(td_reduction *plan)
{
    for (size_t cell = 0; cell < plan->cells; cell += TD_SUMMARY_CELLS) {
        size_t count = TD_MIN(TD_SUMMARY_CELLS, plan->cells - cell);
        td_summary total = summary_of_chunk(plan, 0, cell);
        for (size_t chunk = 1; chunk < plan->chunk_count; chunk++) {
            td_summary later = summary_of_chunk(plan, chunk, cell);
            td_summary_merge(&plan->statistic, &total, &later, count);
        }
        store(plan, &total, cell, count);
    }
}

static bool elements_tie(td_dtype dtype, const char *a, const char *b)
{
    if (!td_dtype_is_float(dtype)) {
        return memcmp(a, b, td_dtype_size(dtype)) == 0;
    }
    double x = 0, y = 0;
    td_widen(dtype, a, &x, 1);
    td_widen(dtype, b, &y, 1);
    return x == y || (isnan(x) && isnan(y));
}

/* Turns the first extreme in memory into the first in row-major order. The row axis is the most
 * major in both orders, so the two are in the same row. */
static td_code reindex_row_major(td_reduction *plan, td_error *err)
{
    int64_t *index = (int64_t *)plan->target,
            row = *index / (plan->rows.count / plan->rows.dims[0]);
    td_value rows = {.array = plan->rows}, slice;
    TD_TRY(td_value_slice(&rows, row, row + 1, plan->arena, &slice, err));
    TD_TRY(td_array_relayout(&slice.array, NULL, plan->arena, &slice.array, err));
    size_t size = td_dtype_size(plan->rows.dtype);
    const char *extreme = plan->whole.data + (size_t)*index * size;
    *index = row * slice.array.count;
    for (const char *element = slice.array.data; !elements_tie(plan->rows.dtype, element, extreme);
         element += size) {
        ++*index;
    }
    return TD_OK;
}

td_code td_reduction_finish(td_reduction *reduction, td_value *result, td_error *err)
{
    td_reduction *plan = reduction;
    td_op op = plan->statistic.op;
    if (plan->summaries) {
        merge_chunks(plan);
    }
    if (atomic_load_explicit(&plan->cell_failed, memory_order_relaxed)) {
        return op == TD_OP_SUM
                   ? td_fail(err, TD_ERR_RANGE, "the sum overflows %s",
                             td_dtype_name(plan->result.dtype))
                   : td_fail(err, TD_ERR_RANGE, "there is no %s of no elements%s", td_op_name(op),
                             plan->statistic.skip_nan ? ", once NaN is skipped" : "");
    }
    if (td_op_is_index(op) && plan->all_axes && plan->rows.layout) {
        TD_TRY(reindex_row_major(plan, err));
    }
    *result = (td_value){.structure = TD_ARRAY};
    return td_array_relayout(&plan->result, NULL, plan->arena, &result->array, err);
}

td_code td_reduce(const td_array *rows, const td_reduce_options *options, size_t max_size,
                  td_arena *arena, td_value *result, td_error *err)
{
    td_reduction *reduction = NULL;
    TD_TRY(td_reduction_plan(rows, options, max_size, arena, &reduction, err));
    for (size_t part = 0; part < reduction->part_count; part++) {
        td_reduction_run_part(reduction, part);
    }
    return td_reduction_finish(reduction, result, err);
}
