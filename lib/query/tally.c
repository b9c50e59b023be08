/* A state is stored on disk as it stands. It is up to three arrays, each padded to whole vectors:
 *
 *   sum, min, max of floats      value
 *   sum, min, max of integers    whole
 *   mean of floats               value, the weighted sum
 *   mean of integers             whole, the exact sum of those of weight 1; value, of the others
 *   var, std                     value, the first contribution; offset, of the mean from it;
 * squares
 *
 * Measuring from the first contribution keeps the variance accurate when the mean is large. */
#include "query/tally.h"

#include <float.h>

#include "query/kernels.h"
#include "tensor/convert.h"

#define EXPONENT_STEP 64

typedef struct arrays {
    td_whole *whole;
    double *value, *offset, *squares;
} arrays;

td_tally_step td_weights_add(td_weights *weights, double weight, bool first)
{
    td_tally_step step = {.first = first, .unweighted = weight == 1, .keep = 1, .weight = weight};
    int64_t exponent = weight == 1 ? 0 : ilogb(weight) / EXPONENT_STEP * EXPONENT_STEP;
    if (first) {
        *weights = (td_weights){0, exponent};
    } else if (exponent > weights->exponent) {
        /* No factor is ever 0, which would turn an infinity into NaN. */
        step.keep = fmax(ldexp(1, (int)(weights->exponent - exponent)), DBL_TRUE_MIN);
        *weights = (td_weights){weights->total * step.keep, exponent};
    }
    if (weights->exponent != 0) {
        step.weight = fmax(ldexp(weight, (int)-weights->exponent), DBL_TRUE_MIN);
    }
    step.earlier = weights->total;
    weights->total += step.weight;
    return step;
}

static bool has_wholes(td_op op, td_dtype dtype)
{
    return !td_dtype_is_float(dtype) && !td_op_is_spread(op);
}

size_t td_tally_size(td_op op, td_dtype dtype, size_t count)
{
    size_t each = td_op_is_spread(op) ? 3 * sizeof(double) : sizeof(double);
    if (has_wholes(op, dtype)) {
        each = sizeof(td_whole) + (op == TD_OP_MEAN ? sizeof(double) : 0);
    }
    return count > SIZE_MAX / 2 ? SIZE_MAX : td_size_multiply(td_round_up(count, TD_LANES), each);
}

static arrays arrays_of(const td_tally *tally)
{
    size_t padded = td_round_up(tally->count, TD_LANES);
    arrays state = {.value = tally->state};
    if (has_wholes(tally->op, tally->dtype)) {
        state.whole = tally->state;
        state.value = (double *)(state.whole + padded);
    } else if (td_op_is_spread(tally->op)) {
        state.offset = state.value + padded;
        state.squares = state.offset + padded;
    }
    return state;
}

/* Integers and booleans as int64 or uint64, whichever holds their sum. */
static const void *as_64_bits(const td_tally *tally, const char *data, uint64_t *scratch)
{
    if (td_dtype_size(tally->dtype) == sizeof(uint64_t)) {
        return data;
    }
    td_error unused;
    (void)td_convert(tally->dtype, data, TD_INT64, scratch, tally->count, &unused);
    return scratch;
}

bool td_tally_would_overflow(const td_tally *tally, const char *data)
{
    uint64_t scratch[TD_TALLY_BLOCK];
    const void *wide = as_64_bits(tally, data, scratch);
    const td_whole *sums = tally->state;
    td_dtype dtype = td_result_dtype(TD_OP_SUM, tally->dtype);
    bool fits = true;
    for (size_t i = 0; i < tally->count; i++) {
        fits &= td_whole_fits(sums[i] + td_whole_load(dtype, wide, i), dtype);
    }
    return !fits;
}

static inline td_whole join_wholes(td_op op, td_whole held, td_whole x)
{
    return op == TD_OP_MIN ? TD_MIN(held, x) : op == TD_OP_MAX ? TD_MAX(held, x) : held + x;
}

static void add_wholes(const td_tally *tally, bool first, const char *data)
{
    uint64_t scratch[TD_TALLY_BLOCK];
    const void *wide = as_64_bits(tally, data, scratch);
    td_whole *wholes = tally->state;
    td_tally t = *tally;
    for (size_t i = 0; i < t.count; i++) {
        td_whole x = td_whole_load(t.dtype, wide, i);
        wholes[i] = first ? x : join_wholes(t.op, wholes[i], x);
    }
}

static void update_reals(const td_tally *tally, const td_update *update, const char *data)
{
    if (td_kernels_take(tally->dtype)) {
        td_kernels_chosen()->update(update, tally->dtype, data, tally->count);
    } else {
        double scratch[TD_TALLY_BLOCK];
        td_widen(tally->dtype, data, scratch, tally->count);
        td_kernels_chosen()->update(update, TD_FLOAT64, (const char *)scratch, tally->count);
    }
}

void td_tally_add(const td_tally *tally, const td_tally_step *step, const char *data)
{
    arrays state = arrays_of(tally);
    td_update update = {TD_UPDATE_ADD, step->keep,   step->weight, 0,
                        state.value,   state.offset, state.squares};
    if (step->first && (state.whole || state.offset)) {
        memset(tally->state, 0, td_tally_size(tally->op, tally->dtype, tally->count));
    }
    if (state.whole && step->unweighted) {
        add_wholes(tally, step->first, data);
        for (size_t i = 0; step->keep != 1 && i < tally->count; i++) {
            state.value[i] *= step->keep;
        }
        return;
    }
    if (step->first) {
        update.kind = TD_UPDATE_SET;
        update.weight = state.offset ? 1 : step->weight;
    } else if (state.offset) {
        update.kind = TD_UPDATE_MOMENTS;
        update.share = step->weight / (step->earlier + step->weight);
        update.weight = step->earlier * update.share;
    } else if (tally->op == TD_OP_MIN || tally->op == TD_OP_MAX) {
        update.kind = tally->op == TD_OP_MIN ? TD_UPDATE_MIN : TD_UPDATE_MAX;
    }
    update_reals(tally, &update, data);
}

static td_whole whole_identity(td_op op, td_dtype dtype)
{
    bool is_signed = dtype != TD_BOOL && !td_dtype_is_unsigned(dtype);
    td_whole end = (td_whole)1 << (dtype == TD_BOOL ? 1 : 8 * td_dtype_size(dtype) - is_signed);
    return op == TD_OP_MIN ? end - 1 : is_signed ? -end : 0;
}

void td_tally_clear(const td_tally *tally)
{
    arrays state = arrays_of(tally);
    td_tally t = *tally;
    if (t.op == TD_OP_SUM) {
        memset(t.state, 0, td_tally_size(t.op, t.dtype, t.count));
    } else if (state.whole) {
        td_whole identity = whole_identity(t.op, t.dtype);
        for (size_t i = 0; i < t.count; i++) {
            state.whole[i] = identity;
        }
    } else {
        for (size_t i = 0; i < t.count; i++) {
            state.value[i] = t.op == TD_OP_MIN ? INFINITY : -INFINITY;
        }
    }
}

void td_tally_widen_wholes(td_dtype dtype, const char *data, size_t count, td_whole *wholes)
{
    add_wholes(&(td_tally){TD_OP_SUM, dtype, count, wholes}, true, data);
}

static inline double join_reals(td_op op, double held, double x)
{
    if (op == TD_OP_SUM) {
        return held + x;
    }
    return isnan(x) || (op == TD_OP_MIN ? x < held : x > held) ? x : held;
}

/* In a large tally each place misses the cache, so many are asked for before any is needed. */
void td_tally_add_at(const td_tally *tally, const size_t *places, const char *data, size_t count)
{
    arrays state = arrays_of(tally);
    td_op op = tally->op;
    size_t size = state.whole ? sizeof(td_whole) : sizeof(double);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch((char *)tally->state + places[i] * size, 1, 2);
    }
    if (state.whole) {
        td_whole wholes[TD_TALLY_BLOCK];
        td_tally_widen_wholes(tally->dtype, data, count, wholes);
        for (size_t i = 0; i < count; i++) {
            state.whole[places[i]] = join_wholes(op, state.whole[places[i]], wholes[i]);
        }
        return;
    }
    double reals[TD_TALLY_BLOCK];
    td_widen(tally->dtype, data, reals, count);
    for (size_t i = 0; i < count; i++) {
        state.value[places[i]] = join_reals(op, state.value[places[i]], reals[i]);
    }
}

bool td_tally_store(const td_tally *tally, const td_weights *weights, void *target)
{
    arrays state = arrays_of(tally);
    td_dtype dtype = td_result_dtype(tally->op, tally->dtype);
    if (state.whole && tally->op != TD_OP_MEAN) {
        return td_result_store_wholes(state.whole, tally->count, dtype, target);
    }
    double computed[TD_TALLY_BLOCK];
    for (size_t i = 0; state.whole && i < tally->count; i++) {
        computed[i] = state.value[i] + ldexp((double)state.whole[i], (int)-weights->exponent);
    }
    for (size_t i = 0; state.offset && i < tally->count; i++) {
        bool finite = isfinite(state.value[i]) && isfinite(state.offset[i]);
        double variance = finite ? state.squares[i] / weights->total : NAN;
        computed[i] = tally->op == TD_OP_STD ? sqrt(variance) : variance;
    }
    td_result_store_reals(state.whole || state.offset ? computed : state.value,
                          tally->op == TD_OP_MEAN ? weights->total : 1, tally->count, dtype,
                          target);
    return true;
}
