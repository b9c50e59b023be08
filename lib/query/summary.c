#include "query/summary.h"

/* Integers of up to 32 bits are exact as float64, and so is the sum of one block of them. */
static bool needs_wholes(const td_statistic *statistic)
{
    return !td_dtype_is_float(statistic->dtype) && !td_op_is_spread(statistic->op) &&
           (td_op_is_total(statistic->op) || td_dtype_size(statistic->dtype) == sizeof(int64_t));
}

static size_t padded(size_t cells)
{
    return td_round_up(cells + TD_LANES, TD_LANES);
}

size_t td_summary_size(const td_statistic *statistic, size_t cells)
{
    td_op op = statistic->op;
    size_t words = (needs_wholes(statistic) ? 2 : 1) + (op != TD_OP_SUM) + 2 * td_op_is_spread(op) +
                   td_op_is_index(op);
    return td_size_multiply(padded(cells), words * sizeof(double));
}

/* The next `size` bytes of `memory`, if they are wanted. */
static void *carve(char **memory, bool wanted, size_t size)
{
    char *carved = *memory;
    *memory += wanted ? size : 0;
    return wanted ? carved : NULL;
}

td_summary td_summary_in(const td_statistic *statistic, size_t cells, void *memory)
{
    char *next = memory;
    size_t size = padded(cells) * sizeof(double);
    td_summary summary;
    summary.whole = carve(&next, needs_wholes(statistic), 2 * size);
    summary.value = carve(&next, !needs_wholes(statistic), size);
    summary.count = carve(&next, statistic->op != TD_OP_SUM, size);
    summary.offset = carve(&next, td_op_is_spread(statistic->op), size);
    summary.squares = carve(&next, td_op_is_spread(statistic->op), size);
    summary.index = carve(&next, td_op_is_index(statistic->op), size);
    return summary;
}

td_summary td_summary_from(const td_summary *summary, size_t cell)
{
#define FROM(array) (summary->array ? summary->array + cell : NULL)
    return (td_summary){FROM(whole),  FROM(value),   FROM(count),
                        FROM(offset), FROM(squares), FROM(index)};
#undef FROM
}

static void copy_if_used(void *into, const void *from, size_t size)
{
    if (into) {
        memcpy(into, from, size);
    }
}

void td_summary_copy(const td_summary *into, const td_summary *from, size_t cells)
{
    copy_if_used(into->whole, from->whole, cells * sizeof(td_whole));
    copy_if_used(into->value, from->value, cells * sizeof(double));
    copy_if_used(into->count, from->count, cells * sizeof(double));
    copy_if_used(into->offset, from->offset, cells * sizeof(double));
    copy_if_used(into->squares, from->squares, cells * sizeof(double));
    copy_if_used(into->index, from->index, cells * sizeof(int64_t));
}

static void merge_totals(td_summary into, td_summary later, size_t cells)
{
    if (into.whole) {
        for (size_t i = 0; i < cells; i++) {
            into.whole[i] += later.whole[i];
        }
    } else {
        for (size_t i = 0; i < cells; i++) {
            into.value[i] += later.value[i];
        }
    }
}

/* The pairwise rule of Chan, Golub and LeVeque. */
static void merge_spreads(td_summary into, td_summary later, size_t cells)
{
    for (size_t i = 0; i < cells; i++) {
        if (into.count[i] == 0) {
            into.value[i] = later.value[i];
            into.offset[i] = later.offset[i];
            into.squares[i] = later.squares[i];
        } else if (later.count[i] > 0) {
            double gap = (later.value[i] - into.value[i]) + (later.offset[i] - into.offset[i]);
            double shift = gap * (later.count[i] / (into.count[i] + later.count[i]));
            into.offset[i] += shift;
            into.squares[i] += later.squares[i] + gap * shift * into.count[i];
        }
    }
}

static void merge_extremes(td_op op, td_summary into, td_summary later, size_t cells)
{
    for (size_t i = 0; i < cells; i++) {
        if (!td_summary_beats(op, &later, &into, i)) {
            continue;
        }
        if (into.whole) {
            into.whole[i] = later.whole[i];
        } else {
            into.value[i] = later.value[i];
        }
        if (into.index) {
            into.index[i] = later.index[i];
        }
    }
}

void td_summary_merge(const td_statistic *statistic, const td_summary *into,
                      const td_summary *later, size_t cells)
{
    if (td_op_is_total(statistic->op)) {
        merge_totals(*into, *later, cells);
    } else if (td_op_is_spread(statistic->op)) {
        merge_spreads(*into, *later, cells);
    } else {
        merge_extremes(statistic->op, *into, *later, cells);
    }
    for (size_t i = 0; statistic->op != TD_OP_SUM && i < cells; i++) {
        into->count[i] += later->count[i];
    }
}

static void divide_by_counts(const double *totals, const double *counts, size_t cells,
                             double *results)
{
    for (size_t i = 0; i < cells; i++) {
        results[i] = totals[i] / counts[i];
    }
}

/* Cells with no elements become NaN. False if there are any, and `dtype` has none. */
static bool mark_empty(td_summary summary, size_t cells, td_dtype dtype)
{
    for (size_t i = 0; i < cells; i++) {
        if (summary.count[i] == 0) {
            if (!td_dtype_is_float(dtype)) {
                return false;
            }
            summary.value[i] = NAN;
        }
    }
    return true;
}

bool td_summary_store(const td_statistic *statistic, const td_summary *summary, size_t cells,
                      void *target)
{
    td_op op = statistic->op;
    td_dtype dtype = td_result_dtype(op, statistic->dtype);
    if (op == TD_OP_MEAN && summary->whole) {
        for (size_t i = 0; i < cells; i++) {
            summary->count[i] = (double)summary->whole[i] / summary->count[i];
        }
        td_result_store_reals(summary->count, 1, cells, dtype, target);
        return true;
    }
    if (op == TD_OP_MEAN || td_op_is_spread(op)) {
        divide_by_counts(op == TD_OP_MEAN ? summary->value : summary->squares, summary->count,
                         cells, summary->value);
        for (size_t i = 0; op == TD_OP_STD && i < cells; i++) {
            summary->value[i] = sqrt(summary->value[i]);
        }
    } else if (op != TD_OP_SUM && !mark_empty(*summary, cells, dtype)) {
        return false;
    }
    if (summary->index) {
        memcpy(target, summary->index, cells * sizeof(int64_t));
    } else if (summary->whole) {
        return td_result_store_wholes(summary->whole, cells, dtype, target);
    } else {
        td_result_store_reals(summary->value, 1, cells, dtype, target);
    }
    return true;
}
