#include "query/kernels.h"

#define KERNELS td_kernels_portable
#define KERNEL static
#if defined(__OPTIMIZE__) && !defined(TD_SANITIZED)
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline /* copies that are never simplified would be huge */
#endif

typedef struct vec {
    double lane[TD_LANES];
} vec;

/* Returns the vector whose lane i is `expression`. */
#define RETURN_LANES(expression)                                                                   \
    vec result;                                                                                    \
    for (size_t i = 0; i < TD_LANES; i++) {                                                        \
        result.lane[i] = (expression);                                                             \
    }                                                                                              \
    return result

INLINE double element(size_t size, const char *data, size_t index)
{
    float narrow = 0;
    double wide = 0;
    memcpy(size == sizeof(float) ? (void *)&narrow : (void *)&wide, data + index * size, size);
    return size == sizeof(float) ? narrow : wide;
}

INLINE vec vec_all(double value)
{
    RETURN_LANES(value);
}

INLINE vec vec_load(size_t size, const void *data)
{
    RETURN_LANES(element(size, data, i));
}

/* Reads only the first `count` elements. The other lanes are 0. */
INLINE vec vec_load_first(size_t size, const void *data, size_t count)
{
    RETURN_LANES(i < count ? element(size, data, i) : 0);
}

INLINE void vec_store(size_t size, void *target, vec value)
{
    for (size_t i = 0; i < TD_LANES; i++) {
        if (size == sizeof(float)) {
            ((float *)target)[i] = (float)value.lane[i];
        } else {
            ((double *)target)[i] = value.lane[i];
        }
    }
}

INLINE vec vec_add(vec a, vec b)
{
    RETURN_LANES(a.lane[i] + b.lane[i]);
}

INLINE vec vec_subtract(vec a, vec b)
{
    RETURN_LANES(a.lane[i] - b.lane[i]);
}

INLINE vec vec_multiply(vec a, vec b)
{
    RETURN_LANES(a.lane[i] * b.lane[i]);
}

INLINE vec vec_divide(vec a, vec b)
{
    RETURN_LANES(a.lane[i] / b.lane[i]);
}

/* These two give `b` on a tie, and if either is NaN. */
INLINE vec vec_lesser(vec a, vec b)
{
    RETURN_LANES(a.lane[i] < b.lane[i] ? a.lane[i] : b.lane[i]);
}

INLINE vec vec_greater(vec a, vec b)
{
    RETURN_LANES(a.lane[i] > b.lane[i] ? a.lane[i] : b.lane[i]);
}

INLINE vec vec_if_nan(vec tested, vec then, vec otherwise)
{
    RETURN_LANES(isnan(tested.lane[i]) ? then.lane[i] : otherwise.lane[i]);
}

INLINE vec vec_if_first(size_t count, vec then, vec otherwise)
{
    RETURN_LANES(i < count ? then.lane[i] : otherwise.lane[i]);
}

INLINE vec vec_evens(vec a, vec b)
{
    return (vec){{a.lane[0], b.lane[0], a.lane[2], b.lane[2]}};
}

INLINE vec vec_odds(vec a, vec b)
{
    return (vec){{a.lane[1], b.lane[1], a.lane[3], b.lane[3]}};
}

INLINE vec vec_lows(vec a, vec b)
{
    return (vec){{a.lane[0], a.lane[1], b.lane[0], b.lane[1]}};
}

INLINE vec vec_highs(vec a, vec b)
{
    return (vec){{a.lane[2], a.lane[3], b.lane[2], b.lane[3]}};
}

#include "query/kernel_loops.h"
