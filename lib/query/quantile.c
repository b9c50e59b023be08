#include "query/quantile.h"

#include <stdlib.h>

#include "base/random.h"
#include "query/result.h"
#include "tensor/convert.h"

#define SMALL_RANGE 12
#define GATHERED 256

/* A quicksort that leaves alone every range in which no quantile falls. */
typedef struct selection {
    const td_quantiles *quantiles;
    double *values;
    size_t count;
    td_random random;
} selection;

static int compare_reals(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

td_code td_quantiles_check(const double *q, size_t count, td_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!(q[i] >= 0 && q[i] <= 1)) {
            return td_fail(err, TD_ERR_INVALID, "q must be from 0 to 1, got %g", q[i]);
        }
    }
    return TD_OK;
}

td_code td_quantiles_prepare(const double *q, size_t count, td_arena *arena,
                             td_quantiles *quantiles, td_error *err)
{
    TD_TRY(td_quantiles_check(q, count, err));
    double *rising = td_arena_copy(arena, q, count * sizeof(double));
    if (!rising) {
        return td_fail_memory(err);
    }
    qsort(rising, count, sizeof(double), compare_reals);
    *quantiles = (td_quantiles){q, rising, count, arena};
    return TD_OK;
}

/* Where a quantile falls among sorted values. It needs the ones on both sides. */
static double position_of(double q, size_t count)
{
    return q * (double)(count - 1);
}

static bool is_wanted(const selection *search, size_t start, size_t stop)
{
    const double *q = search->quantiles->rising;
    size_t low = 0, high = search->quantiles->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((size_t)position_of(q[middle], search->count) + 1 < start) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < search->quantiles->count && (size_t)position_of(q[low], search->count) < stop;
}

static void sort_few(double *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        double x = values[i];
        size_t place = i;
        for (; place > 0 && values[place - 1] > x; place--) {
            values[place] = values[place - 1];
        }
        values[place] = x;
    }
}

static double choose_pivot(td_random *random, const double *values, size_t count)
{
    double candidates[3];
    for (size_t i = 0; i < TD_COUNT(candidates); i++) {
        candidates[i] = values[td_random_below(random, count)];
    }
    sort_few(candidates, TD_COUNT(candidates));
    return candidates[1];
}

/* Moves the lesser values to the front, and counts them. It has no branch to mispredict. */
static inline size_t partition(double *values, size_t count, double pivot, bool with_equals)
{
    size_t front = 0;
    for (size_t i = 0; i < count; i++) {
        double x = values[i];
        values[i] = values[front];
        values[front] = x;
        front += with_equals ? x <= pivot : x < pivot;
    }
    return front;
}

static void select_within(selection *search, size_t start, size_t stop, int tries_left)
{
    while (stop - start > 1 && is_wanted(search, start, stop) &&
           !td_arena_is_unwanted(search->quantiles->arena)) {
        double *values = search->values + start;
        size_t count = stop - start;
        if (count <= SMALL_RANGE) {
            sort_few(values, count);
            return;
        }
        if (tries_left-- == 0) { /* values arranged against these pivots */
            qsort(values, count, sizeof(double), compare_reals);
            return;
        }
        double pivot = choose_pivot(&search->random, values, count);
        size_t front = partition(values, count, pivot, false);
        if (front == 0) {
            front = partition(values, count, pivot, true); /* all equal, so already in order */
        } else {
            select_within(search, start, start + front, tries_left);
        }
        start += front;
    }
}

static void load_cell(const td_cell_block *cell, double *values)
{
    if (cell->stride == 1) {
        td_widen(cell->dtype, cell->data, values, cell->rows);
        return;
    }
    size_t size = td_dtype_size(cell->dtype);
    char gathered[GATHERED * sizeof(double)];
    for (size_t row = 0; row < cell->rows; row += GATHERED) {
        size_t count = TD_MIN(GATHERED, cell->rows - row);
        for (size_t i = 0; i < count; i++) {
            memcpy(gathered + i * size, cell->data + (row + i) * cell->stride * size, size);
        }
        td_widen(cell->dtype, gathered, values + row, count);
    }
}

static size_t drop_nan(double *values, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        double x = values[i];
        values[kept] = x;
        kept += !isnan(x);
    }
    return kept;
}

/* Rounds as NumPy does, but an infinite neighbour does not turn the answer into NaN. */
static double interpolate(const double *sorted, double position)
{
    size_t below = (size_t)position;
    double share = position - (double)below, low = sorted[below];
    if (share == 0) {
        return low;
    }
    double high = sorted[below + 1], gap = high - low;
    if (!isfinite(gap)) {
        return low * (1 - share) + high * share;
    }
    return share < 0.5 ? low + gap * share : high - gap * (1 - share);
}

void td_quantiles_store(const td_quantiles *quantiles, const td_cell_block *cell, bool skip_nan,
                        double *scratch, char *target, size_t spacing)
{
    load_cell(cell, scratch);
    size_t count = drop_nan(scratch, cell->rows);
    bool has_answer = count > 0 && (skip_nan || count == cell->rows);
    if (has_answer) {
        selection search = {quantiles, scratch, count, {0}};
        select_within(&search, 0, count, 3 * (64 - __builtin_clzll(count)));
    }
    td_dtype dtype = td_result_dtype(TD_OP_QUANTILE, cell->dtype);
    for (size_t i = 0; i < quantiles->count; i++) {
        double answer =
            has_answer ? interpolate(scratch, position_of(quantiles->asked[i], count)) : NAN;
        td_result_store_reals(&answer, 1, 1, dtype, target + i * spacing);
    }
}
