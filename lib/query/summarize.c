/* Summaries of one block. It is small enough to stay in the cache, so several passes are cheap. */
#include "query/scan.h"
#include "query/summary.h"
#include "tensor/convert.h"

#define WIDENED_ELEMENTS ((size_t)16384)

/* Complex numbers with NaN to skip need a copy too: one bad half takes the other with it. */
static bool is_read_in_place(const td_statistic *statistic)
{
    return td_kernels_take(statistic->dtype) && !(statistic->paired && statistic->skip_nan);
}

td_cell_block_limits td_summary_block_limits(const td_statistic *statistic)
{
    if (!is_read_in_place(statistic)) {
        return (td_cell_block_limits){512, WIDENED_ELEMENTS};
    }
    if (td_op_is_total(statistic->op) && !statistic->skip_nan) {
        return (td_cell_block_limits){TD_SUMMARY_CELLS, 256 * TD_SUMMARY_CELLS};
    }
    return (td_cell_block_limits){TD_SUMMARY_CELLS / 2, 32 * TD_SUMMARY_CELLS};
}

static td_cell_block widen(const td_statistic *statistic, const td_cell_block *block, double *reals)
{
    size_t rows = td_cell_block_first_row(block, block->groups);
    if (block->width == block->stride) {
        td_widen(block->dtype, block->data, reals, rows * block->width);
    } else {
        size_t pitch = block->stride * td_dtype_size(block->dtype);
        for (size_t row = 0; row < rows; row++) {
            td_widen(block->dtype, block->data + row * pitch, reals + row * block->width,
                     block->width);
        }
    }
    for (size_t i = 0; statistic->paired && i < rows * block->width; i += 2) {
        if (isunordered(reals[i], reals[i + 1])) {
            reals[i] = reals[i + 1] = NAN;
        }
    }
    td_cell_block wide = *block;
    wide.dtype = TD_FLOAT64;
    wide.data = (const char *)reals;
    wide.stride = block->width;
    return wide;
}

static void count_rows(td_cell_block block, double *counts)
{
    if (!block.splits) {
        for (size_t cell = 0; cell < block.groups * block.width; cell++) {
            counts[cell] = (double)block.rows;
        }
        return;
    }
    for (size_t group = 0; group < block.groups; group++) {
        for (size_t column = 0; column < block.width; column++) {
            *counts++ = (double)td_cell_block_row_count(&block, group);
        }
    }
}

static void find_totals(const td_statistic *statistic, const td_cell_block *block,
                        td_summary summary)
{
    double small_sums[TD_SUMMARY_CELLS + TD_LANES];
    td_scan_block(statistic->skip_nan ? TD_SCAN_SUM_OF_NUMBERS : TD_SCAN_SUM, block, NULL,
                  summary.whole ? small_sums : summary.value);
    for (size_t i = 0; summary.whole && i < block->groups * block->width; i++) {
        summary.whole[i] = (int64_t)small_sums[i];
    }
}

/* The mean as summed is only a centre: the deviations from it say how far off it was. */
static void find_spreads(const td_statistic *statistic, const td_cell_block *block,
                         td_summary summary)
{
    size_t cells = block->groups * block->width;
    find_totals(statistic, block, summary);
    for (size_t i = 0; i < cells; i++) {
        summary.value[i] /= TD_MAX(summary.count[i], 1);
    }
    td_scan_block(TD_SCAN_DEVIATIONS, block, summary.value, summary.offset);
    td_scan_block(TD_SCAN_SQUARES, block, summary.value, summary.squares);
    for (size_t i = 0; i < cells; i++) {
        double deviations = summary.offset[i];
        summary.offset[i] = deviations / TD_MAX(summary.count[i], 1);
        double squares = summary.squares[i] - deviations * summary.offset[i];
        if (!isfinite(summary.value[i])) {
            summary.squares[i] = NAN;
        } else if (isfinite(summary.squares[i])) {
            summary.squares[i] = TD_MAX(squares, 0);
        }
    }
}

static inline double real_at(const td_cell_block *block, size_t element)
{
    if (block->dtype == TD_FLOAT32) {
        float narrow = 0;
        memcpy(&narrow, block->data + element * sizeof(narrow), sizeof(narrow));
        return narrow;
    }
    double wide = 0;
    memcpy(&wide, block->data + element * sizeof(wide), sizeof(wide));
    return wide;
}

/* The first row of a cell that holds `value`, as one does. */
static size_t locate(td_cell_block block, size_t cell, double value)
{
    size_t group = cell / block.width, row = 0;
    size_t first = td_cell_block_first_row(&block, group) * block.stride + cell % block.width;
    for (size_t rows = td_cell_block_row_count(&block, group); row < rows; row++) {
        double x = real_at(&block, first + row * block.stride);
        if (isnan(value) ? isnan(x) : x == value) {
            break;
        }
    }
    return row;
}

static void find_extremes(const td_statistic *statistic, const td_cell_block *block,
                          size_t first_row, const td_summary *earlier, td_summary summary)
{
    td_scan least = statistic->skip_nan ? TD_SCAN_MIN_OF_NUMBERS : TD_SCAN_MIN;
    td_scan greatest = statistic->skip_nan ? TD_SCAN_MAX_OF_NUMBERS : TD_SCAN_MAX;
    td_scan_block(td_op_seeks_least(statistic->op) ? least : greatest, block, NULL, summary.value);
    for (size_t i = 0; summary.index && i < block->groups * block->width; i++) {
        if (!earlier || td_summary_beats(statistic->op, &summary, earlier, i)) {
            summary.index[i] = (int64_t)(first_row + locate(*block, i, summary.value[i]));
        }
    }
}

/* One cell of int64 or uint64, which float64 cannot hold. Gives the row of an extreme. */
static size_t scan_wholes(td_op op, td_dtype dtype, const char *data, size_t rows, size_t stride,
                          td_whole *result)
{
    td_whole found = 0;
    size_t found_row = 0;
    if (td_op_is_total(op)) {
        for (size_t row = 0; row < rows; row++) {
            found += td_whole_load(dtype, data, row * stride);
        }
    } else {
        for (size_t row = 0; row < rows; row++) {
            td_whole x = td_whole_load(dtype, data, row * stride);
            if (row == 0 || (td_op_seeks_least(op) ? x < found : x > found)) {
                found = x;
                found_row = row;
            }
        }
    }
    *result = found;
    return found_row;
}

static void find_wholes(td_op op, const td_cell_block *block, size_t first_row, td_summary summary)
{
    size_t cell = 0;
    for (size_t group = 0; group < block->groups; group++) {
        size_t first = td_cell_block_first_row(block, group) * block->stride;
        for (size_t column = 0; column < block->width; column++, cell++) {
            size_t row = scan_wholes(
                op, block->dtype, block->data + (first + column) * sizeof(int64_t),
                td_cell_block_row_count(block, group), block->stride, &summary.whole[cell]);
            if (summary.index) {
                summary.index[cell] = (int64_t)(first_row + row);
            }
        }
    }
}

void td_summarize(const td_statistic *statistic, const td_cell_block *block, size_t first_row,
                  const td_summary *earlier, const td_summary *summary)
{
    if (statistic->op != TD_OP_SUM && !statistic->skip_nan) {
        count_rows(*block, summary->count);
    }
    if (summary->whole && td_dtype_size(block->dtype) == sizeof(int64_t)) {
        find_wholes(statistic->op, block, first_row, *summary);
        return;
    }
    double widened[WIDENED_ELEMENTS];
    td_cell_block reals = is_read_in_place(statistic) ? *block : widen(statistic, block, widened);
    if (statistic->op != TD_OP_SUM && statistic->skip_nan) {
        td_scan_block(TD_SCAN_COUNT, &reals, NULL, summary->count);
    }
    if (td_op_is_total(statistic->op)) {
        find_totals(statistic, &reals, *summary);
    } else if (td_op_is_spread(statistic->op)) {
        find_spreads(statistic, &reals, *summary);
    } else {
        find_extremes(statistic, &reals, first_row, earlier, *summary);
    }
}
