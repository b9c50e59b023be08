#include "query/reduction.h"
#include "tensor/layout.h"

#define PART_BYTES (2 * TD_MIB)
#define QUANTILE_SCRATCH_BYTES (64 * TD_MIB)

static size_t divide_up(size_t total, size_t each)
{
    return total / each + (total % each != 0);
}

static void view_dense_axis(const td_array *rows, int axis, td_cell_block *whole)
{
    size_t *side = &whole->width;
    for (int place = 0; place < rows->rank; place++) {
        int dimension = td_layout_axis(rows->layout, rows->rank, place);
        if (dimension == axis) {
            side = &whole->groups;
        } else {
            *side = td_size_multiply(*side, (size_t)rows->dims[dimension]);
        }
    }
    whole->rows = (size_t)rows->dims[axis];
}

static void view_ragged_axis(const td_array *rows, int axis, td_cell_block *whole)
{
    int last = rows->split_count;
    td_splits splits = rows->splits[last - 1];
    whole->width = td_size_product(rows->dims + axis + 1, rows->rank - axis - 1);
    if (axis == last) {
        whole->groups = (size_t)splits.count;
        whole->splits = splits.at;
    } else {
        whole->groups = td_size_multiply((size_t)(splits.at[splits.count] - splits.at[0]),
                                         td_size_product(rows->dims + last + 1, axis - last - 1));
        whole->rows = (size_t)rows->dims[axis];
    }
}

static td_cell_block view(const td_array *rows, bool all_axes, int axis)
{
    td_cell_block whole = {.dtype = td_dtype_part(rows->dtype),
                           .data = rows->data ? rows->data : "",
                           .groups = 1,
                           .width = 1};
    if (all_axes) {
        whole.rows = (size_t)rows->count;
    } else if (rows->split_count == 0) {
        view_dense_axis(rows, axis, &whole);
    } else {
        view_ragged_axis(rows, axis, &whole);
    }
    whole.width = td_size_multiply(whole.width, td_dtype_is_complex(rows->dtype) ? 2 : 1);
    if (!whole.splits && whole.rows <= 1) {
        /* Groups of one row are one long row, which vectors read better. */
        whole.width = td_size_multiply(whole.width, whole.groups);
        whole.groups = 1;
    }
    whole.stride = whole.width;
    return whole;
}

/* The dimensions of `rows` without `axis`, in the same order in memory, after `added` for q. */
static td_code shape_result(td_reduction *plan, int axis, int added, td_error *err)
{
    const td_array *rows = &plan->rows;
    td_array *result = &plan->result;
    int kept = plan->all_axes ? 0 : rows->rank - 1;
    int64_t *dims = TD_ARENA_NEW(plan->arena, int64_t, (size_t)kept + 1);
    uint8_t *layout = TD_ARENA_NEW(plan->arena, uint8_t, (size_t)kept + 1);
    if (!dims || !layout) {
        return td_fail_memory(err);
    }
    dims[0] = (int64_t)plan->quantiles.count;
    layout[kept] = 0;
    for (int i = 0; i < kept; i++) {
        dims[added + i] = rows->dims[i + (i >= axis)];
        result->split_count = dims[added + i] == TD_RAGGED ? i : result->split_count;
    }
    for (int place = 0, next = 0; next < kept; place++) {
        int dimension = td_layout_axis(rows->layout, rows->rank, place);
        if (dimension != axis) {
            layout[next++] = (uint8_t)(added + dimension - (dimension > axis));
        }
    }
    result->rank = added + kept;
    result->dims = dims;
    result->layout = rows->layout ? layout : NULL;
    result->splits = result->split_count ? rows->splits : NULL;
    if (added && result->split_count) {
        return td_fail(err, TD_ERR_INVALID,
                       "an array of q needs a dense result, and this one is ragged: give one q");
    }
    return TD_OK;
}

/* Whether each cell has one element, and that is its result as it stands. */
static bool changes_nothing(const td_reduction *plan)
{
    td_op op = plan->statistic.op;
    return !plan->whole.splits && plan->whole.rows == 1 && plan->result.dtype == plan->rows.dtype &&
           (op == TD_OP_MIN || op == TD_OP_MAX ||
            (td_op_is_total(op) && !plan->statistic.skip_nan));
}

static td_code allocate_result(td_reduction *plan, size_t max_size, td_error *err)
{
    td_op op = plan->statistic.op;
    td_array *result = &plan->result;
    size_t reals = td_size_multiply(plan->cells, op == TD_OP_QUANTILE ? plan->quantiles.count : 1);
    result->dtype = td_result_dtype(op, plan->rows.dtype);
    size_t size = td_size_multiply(reals, td_dtype_size(td_dtype_part(result->dtype)));
    TD_TRY(td_result_check_size(size, max_size, "reduce fewer rows, or another axis", err));
    result->count = (int64_t)(plan->statistic.paired ? reals / 2 : reals);
    if (result->count == 0 || changes_nothing(plan)) {
        result->data = plan->whole.data;
        return TD_OK;
    }
    result->data = plan->target = td_arena_alloc_result(plan->arena, size, TD_FILLED_IN_PARTS);
    return plan->target ? TD_OK : td_fail_memory(err);
}

static size_t part_elements(const td_reduction *plan)
{
    return PART_BYTES / td_dtype_size(plan->whole.dtype);
}

static void divide_ragged(td_reduction *plan)
{
    const td_cell_block *whole = &plan->whole;
    plan->part_rows = TD_MAX(part_elements(plan) / whole->width, 1);
    plan->part_count =
        divide_up(td_cell_block_first_row(whole, whole->groups) + whole->groups, plan->part_rows);
}

static td_code divide_dense(td_reduction *plan, td_error *err)
{
    const td_cell_block *whole = &plan->whole;
    size_t elements = part_elements(plan), rows = TD_MAX(whole->rows, 1);

    /* A span as narrow as the kernels like gives chunks so tall that their summaries stay small. */
    size_t strip = td_summary_block_limits(&plan->statistic).width;
    plan->span = TD_MIN(whole->width, TD_MAX(elements / rows / strip, 1) * strip);
    plan->span_count = divide_up(whole->width, plan->span);
    plan->part_rows = elements / plan->span;
    plan->chunk_count = divide_up(rows, plan->part_rows);
    plan->part_groups = TD_MAX(elements / rows / whole->width, 1);
    plan->part_count =
        divide_up(whole->groups, plan->part_groups) * plan->span_count * plan->chunk_count;
    if (plan->chunk_count > 1) {
        plan->summaries = td_arena_array(plan->arena, plan->chunk_count,
                                         td_summary_size(&plan->statistic, plan->cells));
        if (!plan->summaries) {
            return td_fail_memory(err);
        }
    }
    return TD_OK;
}

/* Each part sorts in scratch memory of its own, so long groups make for fewer, larger parts. */
static td_code divide_for_quantiles(td_reduction *plan, td_error *err)
{
    const td_cell_block *whole = &plan->whole;
    size_t scratch = 0;
    if (whole->splits) {
        divide_ragged(plan);
        scratch = td_cell_block_first_row(whole, whole->groups);
    } else {
        size_t most_parts = TD_MAX(QUANTILE_SCRATCH_BYTES / sizeof(double) / (whole->rows + 1), 2);
        size_t cells = part_elements(plan) / (whole->rows + plan->quantiles.count);
        plan->part_groups = TD_MAX(cells, divide_up(plan->cells, most_parts));
        plan->part_count = divide_up(plan->cells, plan->part_groups);
        scratch = plan->part_count * whole->rows;
    }
    plan->scratch = TD_ARENA_NEW(plan->arena, double, scratch);
    return plan->scratch ? TD_OK : td_fail_memory(err);
}

static td_code divide(td_reduction *plan, td_error *err)
{
    plan->part_count = plan->chunk_count = 1;
    if (!plan->target) {
        return TD_OK;
    }
    if (plan->statistic.op == TD_OP_QUANTILE) {
        return divide_for_quantiles(plan, err);
    }
    if (plan->whole.splits) {
        divide_ragged(plan);
        return TD_OK;
    }
    return divide_dense(plan, err);
}

static td_code check_options(const td_array *rows, const td_reduce_options *options, int *axis,
                             td_error *err)
{
    if (options->op == TD_OP_QUANTILES) {
        return td_fail(err, TD_ERR_INVALID,
                       "quantiles is an accumulator's op; reduce has quantile");
    }
    if (options->op == TD_OP_QUANTILE && !options->q) {
        return td_fail(err, TD_ERR_INVALID, "quantile needs the option q, from 0 to 1");
    }
    if (options->op != TD_OP_QUANTILE && options->q) {
        return td_fail(err, TD_ERR_INVALID, "q is only for quantile, but the op is %s",
                       td_op_name(options->op));
    }
    TD_TRY(td_result_check_dtype(options->op, rows->dtype, err));
    if (options->all_axes) {
        return TD_OK;
    }
    TD_TRY(td_axis_resolve(options->axis, rows->rank, axis, err));
    if (*axis < rows->split_count) {
        return td_fail(err, TD_ERR_RANGE,
                       "axis %d comes before the last ragged axis: expected axis %d, a later one, "
                       "or \"all\"",
                       *axis, rows->split_count);
    }
    return TD_OK;
}

td_code td_reduction_plan(const td_array *rows, const td_reduce_options *options, size_t max_size,
                          td_arena *arena, td_reduction **reduction, td_error *err)
{
    int axis = 0;
    TD_TRY(check_options(rows, options, &axis, err));
    td_reduction *plan = td_arena_zeroed(arena, 1, sizeof(*plan));
    if (!plan) {
        return td_fail_memory(err);
    }
    plan->rows = *rows;
    plan->all_axes = options->all_axes;
    plan->arena = arena;
    plan->whole = view(rows, options->all_axes, axis);
    plan->cells = td_size_multiply(plan->whole.groups, plan->whole.width);
    plan->statistic =
        (td_statistic){options->op, plan->whole.dtype, td_dtype_is_complex(rows->dtype),
                       options->skip_nan && td_dtype_is_float(plan->whole.dtype)};
    if (options->q) {
        TD_TRY(td_quantiles_prepare(options->q, options->q_count, arena, &plan->quantiles, err));
    }
    TD_TRY(shape_result(plan, axis, options->q && options->q_is_array, err));
    TD_TRY(allocate_result(plan, max_size, err));
    TD_TRY(divide(plan, err));
    *reduction = plan;
    return TD_OK;
}
