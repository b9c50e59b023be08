/* Conversion is held to a slow reference in long double, which has every 64-bit integer exactly. */
#include <math.h>

#include "base/cpu.h"
#include "base/random.h"
#include "support/suite.h"
#include "tensor/convert.h"
#include "tensor/half.h"

typedef union element {
    uint64_t bits;
    float narrow;
    double wide;
} element;

/* Bits of precision, and the exponent of the first power of two that is too large. */
static const struct {
    int digits, max_exponent;
} formats[] = {[TD_FLOAT16] = {11, 16},
               [TD_BFLOAT16] = {8, 128},
               [TD_FLOAT32] = {24, 128},
               [TD_FLOAT64] = {53, 1024}};

static long double exact(td_dtype dtype, element value)
{
    int bits = 8 * (int)td_dtype_size(dtype);
    if (!td_dtype_is_float(dtype)) {
        bool negative = td_dtype_is_signed(dtype) && value.bits >> (bits - 1);
        return (long double)value.bits - (negative ? ldexpl(1, bits) : 0);
    }
    int width = formats[dtype].digits - 1, top = formats[dtype].max_exponent;
    int exponent = (int)(value.bits >> width) & (2 * top - 1);
    uint64_t fraction = value.bits & ((UINT64_C(1) << width) - 1);
    long double size =
        ldexpl(fraction + (exponent ? ldexpl(1, width) : 0), TD_MAX(exponent, 1) - top + 1 - width);
    size = exponent < 2 * top - 1 ? size : fraction ? NAN : INFINITY;
    return value.bits >> (bits - 1) ? -size : size;
}

/* Whether `to` takes the value, which is then rounded in place. */
static bool reference(long double *value, td_dtype to)
{
    if (!td_dtype_is_float(to)) {
        int bits = to == TD_BOOL ? 1 : 8 * (int)td_dtype_size(to) - td_dtype_is_signed(to);
        long double end = ldexpl(1, bits);
        return *value == truncl(*value) && *value < end &&
               *value >= (td_dtype_is_signed(to) ? -end : 0);
    }
    if (!isfinite(*value) || *value == 0) {
        return true;
    }
    int top = formats[to].max_exponent;
    int unit = TD_MAX(ilogbl(*value), 2 - top) - formats[to].digits + 1;
    *value = ldexpl(rintl(ldexpl(*value, -unit)), unit);
    return fabsl(*value) < ldexpl(1, top);
}

static bool same(long double a, long double b)
{
    return a == b || (isnan(a) && isnan(b));
}

/* Long runs of equal bits make ties, near-ties, extremes and whole numbers common. */
static element random_element(td_dtype dtype, td_random *dice)
{
    uint64_t bits = td_random_below(dice, 4) ? 0 : td_random_next(dice);
    for (int i = 0; i < 4; i++) {
        bits ^= UINT64_MAX >> td_random_below(dice, 64);
    }
    element value = {bits};
    double near = ldexp((double)(int64_t)bits, -(int)td_random_below(dice, 90));
    if (dtype == TD_FLOAT64 && td_random_below(dice, 4)) {
        value.wide = near;
    } else if (dtype == TD_FLOAT32 && td_random_below(dice, 4)) {
        value.narrow = (float)near;
    }
    value.bits &= dtype == TD_BOOL ? 1 : UINT64_MAX >> (64 - 8 * td_dtype_size(dtype));
    return value;
}

static void check_one(td_dtype from, element value, td_dtype to)
{
    td_error err;
    element result = {0};
    long double want = exact(from, value);
    bool taken = reference(&want, to);
    td_code code = td_convert(from, &value, to, &result, 1, &err);
    if (code != (taken ? TD_OK : TD_ERR_DTYPE) || (taken && !same(exact(to, result), want))) {
        ck_abort_msg("%s %La to %s: code %d, got %La", td_dtype_name(from), exact(from, value),
                     td_dtype_name(to), code, exact(to, result));
    }
}

START_TEST(every_pair_rounds_once_or_refuses)
{
    td_random dice = {(uint64_t)_i};
    td_dtype from = (td_dtype)_i;
    for (int round = 0; round < 3000; round++) {
        element value = random_element(from, &dice);
        for (td_dtype to = TD_BOOL; to <= TD_FLOAT64; to++) {
            check_one(from, value, to);
        }
    }
}
END_TEST

START_TEST(only_what_rounds_to_infinity_overflows)
{
    const double bounds[] = {65520, 0x1.ffp127, 0x1.ffffffp127, 0x1p63, 0x1p64, 0x1p-25, 0x1p-134};
    for (size_t i = 0; i < TD_COUNT(bounds); i++) {
        for (td_dtype to = TD_BOOL; to <= TD_FLOAT64; to++) {
            check_one(TD_FLOAT64, (element){.wide = nextafter(bounds[i], 0)}, to);
            check_one(TD_FLOAT64, (element){.wide = bounds[i]}, to);
            check_one(TD_FLOAT64, (element){.wide = -bounds[i]}, to);
            check_one(TD_FLOAT64, (element){.wide = nextafter(bounds[i], INFINITY)}, to);
        }
    }
}
END_TEST

START_TEST(every_half_comes_back)
{
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        float half = td_float16_to_float((uint16_t)bits),
              brain = td_bfloat16_to_float((uint16_t)bits);
        if (!same(half, exact(TD_FLOAT16, (element){bits})) ||
            (!isnan(half) && td_float16_from_double(half) != bits) ||
            (!isnan(brain) && td_bfloat16_from_double(brain) != bits)) {
            ck_abort_msg("%04x", bits);
        }
    }
}
END_TEST

enum {
    COUNT = 1003
};

/* Unaligned elements that all fit `to`, but for the one at `misfit`, if one turns up. */
static void fill(td_dtype from, char *source, td_dtype to, size_t misfit, td_random *dice)
{
    for (size_t i = 0; i < COUNT; i++) {
        element value;
        for (int tries = 0; tries < 200; tries++) {
            value = random_element(from, dice);
            if (reference(&(long double){exact(from, value)}, to) == (i != misfit)) {
                break;
            }
        }
        memcpy(source + i * td_dtype_size(from), &value, td_dtype_size(from));
    }
}

START_TEST(vector_kernels_give_the_portable_answers)
{
    static char source[8 * COUNT + 1], targets[2][8 * COUNT + 1];
    static double widened[COUNT];
    td_random dice = {7};
    td_dtype from = (td_dtype)_i;
    bool has_avx2 = td_cpu_avx2;
    for (int round = 0; round < 8; round++) {
        td_dtype to = (td_dtype)(TD_FLOAT16 + round / 2);
        td_error errors[2] = {{0}, {0}};
        fill(from, source + 1, to, round % 2 ? 700 : COUNT, &dice);
        for (int vector = 0; vector < 2; vector++) {
            td_cpu_avx2 = vector && has_avx2;
            td_convert(from, source + 1, to, targets[vector] + 1, COUNT, &errors[vector]);
        }
        ck_assert_str_eq(errors[0].message, errors[1].message);
        if (errors[0].code == TD_OK) {
            ck_assert_mem_eq(targets[0] + 1, targets[1] + 1, COUNT * td_dtype_size(to));
        }
        if (to == TD_FLOAT64) {
            td_widen(from, source + 1, widened, COUNT);
            ck_assert_mem_eq(widened, targets[0] + 1, sizeof widened);
        }
    }
}
END_TEST

START_TEST(complex_takes_real_but_gives_none)
{
    td_error err = {0};
    float parts[4] = {9, 9, 9, 9};
    assert_ok(td_convert(TD_INT8, (int8_t[]){-1, 2}, TD_COMPLEX64, parts, 2, &err));
    ck_assert(parts[0] == -1 && parts[1] == 0 && parts[2] == 2 && parts[3] == 0);
    assert_ok(td_convert(TD_COMPLEX128, (double[]){0.1, 3}, TD_COMPLEX64, parts, 1, &err));
    ck_assert(parts[0] == 0.1F && parts[1] == 3);
    assert_fails(td_convert(TD_COMPLEX128, ((double[]){0, 1e39}), TD_COMPLEX64, parts, 1, &err),
                 TD_ERR_DTYPE, "complex64 cannot hold");
    assert_fails(td_convert(TD_COMPLEX128, ((double[]){1, 0}), TD_FLOAT64, parts, 1, &err),
                 TD_ERR_DTYPE, "got complex128");
    assert_fails(td_convert(TD_BOOL, "\2", TD_INT8, parts, 1, &err), TD_ERR_DTYPE, "0 or 1");
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, every_pair_rounds_once_or_refuses, TD_BOOL, TD_FLOAT64 + 1);
    tcase_add_test(tc, only_what_rounds_to_infinity_overflows);
    tcase_add_test(tc, every_half_comes_back);
    tcase_add_loop_test(tc, vector_kernels_give_the_portable_answers, TD_BOOL, TD_FLOAT64 + 1);
    tcase_add_test(tc, complex_takes_real_but_gives_none);
}
