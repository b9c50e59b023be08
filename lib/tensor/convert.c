/* Numbers convert a block at a time, through whichever of int64, uint64 and float64 holds their own
 * type exactly. So there is only ever one rounding. */
#include "tensor/convert.h"

#include <inttypes.h>
#include <math.h>

#include "tensor/convert_avx2.h"
#include "tensor/half.h"

#define BLOCK 256

typedef union number {
    int64_t i;
    uint64_t u;
    double f;
} number;

static td_dtype wide_dtype(td_dtype dtype)
{
    return td_dtype_is_float(dtype) ? TD_FLOAT64 : dtype == TD_UINT64 ? TD_UINT64 : TD_INT64;
}

/* Runs `statement` for each `i`, with that element of `source` as `x`. */
#define EACH(type, statement)                                                                      \
    for (size_t i = 0; i < count; i++) {                                                           \
        type x;                                                                                    \
        memcpy(&x, source + i * sizeof x, sizeof x);                                               \
        statement;                                                                                 \
    }                                                                                              \
    break

/* A switch over the real dtypes, which passes each element to one of two macros. */
#define EACH_REAL(dtype, on_integer, on_float)                                                     \
    switch (dtype) {                                                                               \
    case TD_BOOL:                                                                                  \
    case TD_UINT8:                                                                                 \
        EACH(uint8_t, on_integer(x));                                                              \
    case TD_INT8:                                                                                  \
        EACH(int8_t, on_integer(x));                                                               \
    case TD_INT16:                                                                                 \
        EACH(int16_t, on_integer(x));                                                              \
    case TD_INT32:                                                                                 \
        EACH(int32_t, on_integer(x));                                                              \
    case TD_INT64:                                                                                 \
        EACH(int64_t, on_integer(x));                                                              \
    case TD_UINT16:                                                                                \
        EACH(uint16_t, on_integer(x));                                                             \
    case TD_UINT32:                                                                                \
        EACH(uint32_t, on_integer(x));                                                             \
    case TD_UINT64:                                                                                \
        EACH(uint64_t, on_integer(x));                                                             \
    case TD_FLOAT16:                                                                               \
        EACH(uint16_t, on_float(td_float16_to_float(x)));                                          \
    case TD_BFLOAT16:                                                                              \
        EACH(uint16_t, on_float(td_bfloat16_to_float(x)));                                         \
    case TD_FLOAT32:                                                                               \
        EACH(float, on_float(x));                                                                  \
    default:                                                                                       \
        EACH(double, on_float(x));                                                                 \
    }

void td_widen(td_dtype from, const void *data, double *target, size_t count)
{
    size_t done = td_convert_avx2(from, data, TD_FLOAT64, (char *)target, count);
    if (done == count) {
        return;
    }
    const char *source = (const char *)data + done * td_dtype_size(from);
    target += done;
    count -= done;
#define WIDEN(value) target[i] = (double)(value)
    EACH_REAL(from, WIDEN, WIDEN)
}

static void load(td_dtype from, const char *source, number *numbers, size_t count)
{
#define LOAD_INTEGER(value) numbers[i].i = (int64_t)(value)
#define LOAD_FLOAT(value) numbers[i].f = (value)
    EACH_REAL(from, LOAD_INTEGER, LOAD_FLOAT)
}

/* Makes each number an integer, and returns the index of the first that `to` cannot hold. */
static size_t to_integers(td_dtype wide, number *numbers, td_dtype to, size_t count)
{
    int bits = to == TD_BOOL ? 1 : 8 * (int)td_dtype_size(to) - td_dtype_is_signed(to);
    uint64_t most = UINT64_MAX >> (64 - bits);
    int64_t least = td_dtype_is_signed(to) ? -(int64_t)most - 1 : 0;
    size_t i = 0;
    if (wide == TD_FLOAT64) {
        double end = ldexp(1, bits);
        for (; i < count && numbers[i].f >= (double)least && numbers[i].f < end; i++) {
            double value = numbers[i].f;
            uint64_t whole = (uint64_t)fabs(value);
            if ((double)whole != fabs(value)) {
                break;
            }
            numbers[i].u = value < 0 ? -whole : whole;
        }
        return i;
    }
    while (i < count &&
           (wide == TD_INT64 && numbers[i].i < 0 ? numbers[i].i >= least : numbers[i].u <= most)) {
        i++;
    }
    return i;
}

/* A float64 that rounds to a narrower float as the integer itself would: the bits that do not fit
 * leave a trace in the last one that does. */
static double round_to_odd(td_dtype wide, number value)
{
    bool negative = wide == TD_INT64 && value.i < 0;
    uint64_t size = negative ? -value.u : value.u;
    if (size >> 53 && size & 0x7ff) {
        size = (size & ~UINT64_C(0x7ff)) | 0x800;
    }
    return negative ? -(double)size : (double)size;
}

static void to_floats(td_dtype wide, number *numbers, td_dtype to, size_t count)
{
    for (size_t i = 0; wide != TD_FLOAT64 && i < count; i++) {
        if (to != TD_FLOAT64) {
            numbers[i].f = round_to_odd(wide, numbers[i]);
        } else {
            numbers[i].f = wide == TD_INT64 ? (double)numbers[i].i : (double)numbers[i].u;
        }
    }
}

/* The index of the first finite number that would round to infinity. */
static size_t first_overflow(const number *numbers, td_dtype to, size_t count)
{
    double bound = to == TD_FLOAT16 ? 65520 : to == TD_BFLOAT16 ? 0x1.ffp127 : 0x1.ffffffp127;
    size_t i = to == TD_FLOAT64 ? count : 0;
    while (i < count && !(fabs(numbers[i].f) >= bound && isfinite(numbers[i].f))) {
        i++;
    }
    return i;
}

#define STORE(type, value)                                                                         \
    for (size_t i = 0; i < count; i++) {                                                           \
        type x = (type)(value);                                                                    \
        memcpy(target + i * stride, &x, sizeof x);                                                 \
    }                                                                                              \
    break

static void store(const number *numbers, td_dtype to, char *target, size_t stride, size_t count)
{
    switch (to) {
    case TD_BOOL:
    case TD_INT8:
    case TD_UINT8:
        STORE(uint8_t, numbers[i].u);
    case TD_INT16:
    case TD_UINT16:
        STORE(uint16_t, numbers[i].u);
    case TD_INT32:
    case TD_UINT32:
        STORE(uint32_t, numbers[i].u);
    case TD_FLOAT16:
        STORE(uint16_t, td_float16_from_double(numbers[i].f));
    case TD_BFLOAT16:
        STORE(uint16_t, td_bfloat16_from_double(numbers[i].f));
    case TD_FLOAT32:
        STORE(float, numbers[i].f);
    default:
        STORE(uint64_t, numbers[i].u);
    }
}

static td_code refuse(td_dtype from, const char *source, const td_spec *spec, td_error *err)
{
    const char *name = td_dtype_name(spec->dtype);
    number value = {0};
    load(from, source, &value, 1);
    if (from == TD_UINT64) {
        return td_fail(err, TD_ERR_DTYPE, "%s cannot hold %" PRIu64, name, value.u);
    }
    if (!td_dtype_is_float(from)) {
        return td_fail(err, TD_ERR_DTYPE, "%s cannot hold %" PRId64, name, value.i);
    }
    bool advise = spec->dtype_guessed && spec->dtype <= TD_UINT64;
    return td_fail(err, TD_ERR_DTYPE, "%s cannot hold %.17g%s", name, value.f,
                   advise ? "; the buffer took its dtype from its first row, so create it with a "
                            "float type such as float64"
                          : "");
}

/* Converts real numbers to `to`, which is the spec's dtype or that of its parts. */
static td_code convert_real(td_dtype from, const char *source, td_dtype to, char *target,
                            size_t stride, size_t count, const td_spec *spec, td_error *err)
{
    size_t size = td_dtype_size(from);
    for (size_t done = 0; done < count;) {
        if (stride == td_dtype_size(to)) {
            done += td_convert_avx2(from, source + done * size, to, target + done * stride,
                                    count - done);
        }
        number numbers[BLOCK];
        size_t block = TD_MIN(count - done, BLOCK), fitting = 0;
        load(from, source + done * size, numbers, block);
        if (td_dtype_is_float(to)) {
            to_floats(wide_dtype(from), numbers, to, block);
            fitting = first_overflow(numbers, to, block);
        } else {
            fitting = to_integers(wide_dtype(from), numbers, to, block);
        }
        if (fitting < block) {
            return refuse(from, source + (done + fitting) * size, spec, err);
        }
        store(numbers, to, target + done * stride, stride, block);
        done += block;
    }
    return TD_OK;
}

td_code td_bools_check(const void *data, size_t count, td_error *err)
{
    const uint8_t *bytes = data;
    uint8_t most = 0;
    for (size_t i = 0; i < count; i++) {
        most = TD_MAX(most, bytes[i]);
    }
    return most > 1 ? td_fail(err, TD_ERR_DTYPE, "a bool must be the byte 0 or 1, got %d", most)
                    : TD_OK;
}

td_code td_convert_for(const td_spec *spec, td_dtype from, const void *source, void *target,
                       size_t count, td_error *err)
{
    td_dtype to = spec->dtype;
    size_t size = td_dtype_size(to);
    if (count == 0) {
        return TD_OK;
    }
    if (size == 0 || td_dtype_size(from) == 0 ||
        (td_dtype_is_complex(from) && !td_dtype_is_complex(to))) {
        return td_fail(err, TD_ERR_DTYPE, "expected %s, got %s", td_dtype_name(to),
                       td_dtype_name(from));
    }
    if (from == TD_BOOL) {
        TD_TRY(td_bools_check(source, count, err));
    }
    if (from == to) {
        memmove(target, source, count * size);
        return TD_OK;
    }
    if (td_dtype_is_complex(from)) {
        count *= 2;
        size /= 2;
    } else if (td_dtype_is_complex(to)) {
        memset(target, 0, count * size);
    }
    return convert_real(td_dtype_part(from), source, td_dtype_part(to), target, size, count, spec,
                        err);
}

td_code td_convert(td_dtype from, const void *source, td_dtype to, void *target, size_t count,
                   td_error *err)
{
    return td_convert_for(&(td_spec){.dtype = to}, from, source, target, count, err);
}
