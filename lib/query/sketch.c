/* A *magnitude* is a float64's exponent and the top 6 bits of its fraction, rounded. Its exponent
 * is raised by 64, which gives subnormal numbers as many bits as the others have. A key is
 * ZERO_KEY plus or minus a magnitude. */
#include "query/sketch.h"

#include <float.h>
#include <math.h>

#include "query/quantile.h"
#include "tensor/convert.h"
#include "tensor/members.h"

#define DROPPED_BITS 46
#define OCTAVE ((int64_t)64)
#define RAISE (64 * OCTAVE)
#define INFINITE (2047 * OCTAVE + RAISE)
#define ZERO_KEY INFINITE
#define LAST_KEY (ZERO_KEY + INFINITE)

#define BLOCK ((size_t)512)
#define PERCENTILES 101

const td_sketch td_empty_sketch = {.least = INFINITY, .greatest = -INFINITY};

static const int64_t percentile_dims[] = {PERCENTILES};
const td_spec td_sketch_spec = {.dtype = TD_FLOAT64, .shape = {.rank = 1, .dims = percentile_dims}};

td_code td_sketch_check_spec(const td_spec *spec, td_error *err)
{
    if (td_spec_check_compatible(&td_sketch_spec, spec, err) != TD_OK) {
        return td_fail(err, TD_ERR_INVALID,
                       "quantiles takes real numbers in any shape, so declare no dtype or shape");
    }
    return TD_OK;
}

static int64_t round_bits(double x)
{
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    return (int64_t)((bits + (1ULL << (DROPPED_BITS - 1))) >> DROPPED_BITS);
}

static int64_t key_of(double x)
{
    double size = fabs(x);
    int64_t magnitude = TD_UNLIKELY(size < DBL_MIN)
                            ? round_bits(size * 0x1p64)
                            : TD_MIN(round_bits(size) + RAISE, INFINITE - (size <= DBL_MAX));
    return ZERO_KEY + magnitude * (1 - 2 * (x < 0));
}

static double value_of(const td_sketch *sketch, int64_t key)
{
    int64_t magnitude = key < ZERO_KEY ? ZERO_KEY - key : key - ZERO_KEY;
    bool is_subnormal = magnitude < RAISE + OCTAVE;
    uint64_t bits = (uint64_t)(is_subnormal ? magnitude : magnitude - RAISE) << DROPPED_BITS;
    double x = 0;
    memcpy(&x, &bits, sizeof x);
    x *= (is_subnormal ? 0x1p-64 : 1) * (key < ZERO_KEY ? -1 : 1);
    return isinf(x) ? x : fmin(fmax(x, sketch->least), sketch->greatest);
}

/* A counter for each key, in pages that are made as they are needed. */
typedef struct counters {
    int64_t *pages[LAST_KEY / OCTAVE + 1];
    int64_t low, high; /* the first and last page that there is */
    size_t page_count;
} counters;

static bool count_block(counters *all, const double *values, size_t count, td_arena *arena,
                        td_sketch *sketch)
{
    double least = sketch->least, greatest = sketch->greatest;
    for (size_t i = 0; i < count; i++) {
        double x = values[i];
        if (TD_LIKELY(isfinite(x))) {
            least = x < least ? x : least;
            greatest = x > greatest ? x : greatest;
        } else if (isnan(x)) {
            continue;
        }
        uint64_t key = (uint64_t)key_of(x);
        int64_t page = (int64_t)(key / OCTAVE);
        if (TD_UNLIKELY(!all->pages[page])) {
            if (!(all->pages[page] = td_arena_zeroed(arena, OCTAVE, sizeof(int64_t)))) {
                return false;
            }
            all->low = TD_MIN(all->low, page);
            all->high = TD_MAX(all->high, page);
            all->page_count++;
        }
        all->pages[page][key % OCTAVE]++;
    }
    sketch->least = least;
    sketch->greatest = greatest;
    return true;
}

static td_code check_real_array(const td_value *value, td_error *err)
{
    if (value->structure != TD_ARRAY) {
        return td_fail(err, TD_ERR_SHAPE, "quantiles expects a number or an array, got %s",
                       td_structure_name(value->structure));
    }
    TD_TRY(td_value_refusal(value, err));
    if (value->array.count > 0 && !td_dtype_is_real(value->array.dtype)) {
        return td_fail(err, TD_ERR_DTYPE, "quantiles expects real numbers, got %s",
                       td_dtype_name(value->array.dtype));
    }
    return TD_OK;
}

td_code td_sketch_of(const td_value *value, td_arena *arena, td_sketch *sketch, td_error *err)
{
    TD_TRY(check_real_array(value, err));
    const td_array *array = &value->array;
    counters all = {.low = INT64_MAX, .high = -1};
    *sketch = td_empty_sketch;
    for (size_t at = 0; at < (size_t)array->count; at += BLOCK) {
        double values[BLOCK];
        size_t count = TD_MIN(BLOCK, (size_t)array->count - at);
        td_widen(array->dtype, (const char *)array->data + at * td_dtype_size(array->dtype), values,
                 count);
        if (!count_block(&all, values, count, arena, sketch)) {
            return td_fail_memory(err);
        }
    }
    sketch->buckets =
        TD_ARENA_NEW(arena, td_bucket, TD_MIN(all.page_count * OCTAVE, (size_t)array->count));
    if (!sketch->buckets) {
        return td_fail_memory(err);
    }
    for (int64_t page = all.low; page <= all.high; page++) {
        for (int64_t i = 0; all.pages[page] && i < OCTAVE; i++) {
            if (all.pages[page][i] > 0) {
                sketch->buckets[sketch->count++] =
                    (td_bucket){page * OCTAVE + i, all.pages[page][i]};
                sketch->total += all.pages[page][i];
            }
        }
    }
    return TD_OK;
}

bool td_sketch_is_sound(const td_sketch *sketch)
{
    int64_t key = -1, left = sketch->total;
    for (size_t i = 0; i < sketch->count; i++) {
        td_bucket bucket = sketch->buckets[i];
        if (bucket.key <= key || bucket.count < 1 || bucket.count > left) {
            return false;
        }
        key = bucket.key;
        left -= bucket.count;
    }
    return key <= LAST_KEY && left == 0 && sketch->least > -INFINITY && sketch->greatest < INFINITY;
}

/* The index of the first bucket whose key is at least `key`. No two keys are the same, so one
 * that is near the key at either end is as near that end. */
static size_t search(const td_bucket *buckets, size_t count, int64_t key)
{
    if (count == 0 || key <= buckets[0].key || key > buckets[count - 1].key) {
        return count > 0 && key > buckets[0].key ? count : 0;
    }
    size_t low = count - TD_MIN(count, (size_t)(buckets[count - 1].key - key) + 1);
    count = TD_MIN(count, (size_t)(key - buckets[0].key)) - low;
    while (count > 0) {
        size_t half = count / 2;
        bool is_later = buckets[low + half].key < key;
        low += is_later ? count - half : 0;
        count = half;
    }
    return low;
}

size_t td_sketch_count_new(const td_sketch *into, const td_sketch *added)
{
    if (into->count == 0) {
        return added->count;
    }
    size_t count = 0;
    for (size_t i = 0, at = 0; i < added->count; i++) {
        at += search(into->buckets + at, into->count - at, added->buckets[i].key);
        count += at == into->count || into->buckets[at].key != added->buckets[i].key;
    }
    return count;
}

/* From the end, so that each bucket moves once, and only if a new one comes before it. */
void td_sketch_merge(td_sketch *into, const td_sketch *added)
{
    td_bucket *held = into->buckets;
    size_t gap = td_sketch_count_new(into, added), unmoved = into->count;
    into->count += gap;
    for (size_t i = added->count; i-- > 0;) {
        td_bucket bucket = added->buckets[i];
        size_t at = search(held, unmoved, bucket.key);
        bool is_new = at == unmoved || held[at].key != bucket.key;
        if (gap > 0) {
            memmove(held + at + gap, held + at, (unmoved - at) * sizeof *held);
        }
        gap -= is_new;
        bucket.count += is_new ? 0 : held[at + gap].count;
        held[at + gap] = bucket;
        unmoved = at;
    }
    into->total += added->total;
    into->least = fmin(into->least, added->least);
    into->greatest = fmax(into->greatest, added->greatest);
}

/* `ranks` has the rank of each bucket's last element as its key. */
static double quantile(const td_sketch *sketch, const td_bucket *ranks, double q)
{
    int64_t last = sketch->total - 1;
    double position = q * (double)last;
    int64_t rank = position < (double)last ? (int64_t)position : last;
    double x = value_of(sketch, sketch->buckets[search(ranks, sketch->count, rank)].key);
    return isinf(x) ? x : rank == 0 ? sketch->least : rank == last ? sketch->greatest : x;
}

td_code td_sketch_quantiles(const td_sketch *sketch, const double *q, size_t count, bool as_array,
                            td_arena *arena, td_value *result, td_error *err)
{
    TD_TRY(td_quantiles_check(q, count, err));
    td_bucket *ranks = TD_ARENA_NEW(arena, td_bucket, sketch->count);
    double *found = td_value_alloc(result, TD_FLOAT64, as_array, &(int64_t){(int64_t)count}, arena);
    if (!ranks || !found) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < sketch->count; i++) {
        ranks[i].key = (i ? ranks[i - 1].key : -1) + sketch->buckets[i].count;
    }
    for (size_t i = 0; i < count; i++) {
        found[i] = sketch->count ? quantile(sketch, ranks, q[i]) : NAN;
    }
    return TD_OK;
}

td_code td_sketch_percentiles(const td_sketch *sketch, td_arena *arena, td_value *result,
                              td_error *err)
{
    double q[PERCENTILES];
    for (int i = 0; i < PERCENTILES; i++) {
        q[i] = nextafter(i / 100.0, 1); /* 0.29 is less than 29 / 100, and could lose a rank */
    }
    return td_sketch_quantiles(sketch, q, PERCENTILES, true, arena, result, err);
}

td_code td_sketch_for_histogram(const td_sketch *sketch, td_arena *arena, td_value *values,
                                td_histogram_options *options, td_error *err)
{
    int64_t *repeats = TD_ARENA_NEW(arena, int64_t, sketch->count);
    double *each = td_value_alloc(values, TD_FLOAT64, 1, &(int64_t){(int64_t)sketch->count}, arena);
    if (!repeats || !each) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < sketch->count; i++) {
        each[i] = value_of(sketch, sketch->buckets[i].key);
        repeats[i] = sketch->buckets[i].count;
    }
    options->repeats = repeats;
    if (!options->has_range && sketch->least < sketch->greatest) {
        options->has_range = true;
        options->low = sketch->least;
        options->high = sketch->greatest;
    }
    return TD_OK;
}
