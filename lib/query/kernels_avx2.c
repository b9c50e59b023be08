#include "query/kernels.h"

#ifdef TD_HAS_AVX2_KERNELS
#include <immintrin.h>

#define KERNELS td_kernels_avx2
#define KERNEL static TD_AVX2
#define INLINE static inline __attribute__((always_inline)) TD_AVX2

typedef __m256d vec;

INLINE vec vec_all(double value)
{
    return _mm256_set1_pd(value);
}

INLINE vec vec_load(size_t size, const void *data)
{
    return size == sizeof(float) ? _mm256_cvtps_pd(_mm_loadu_ps(data)) : _mm256_loadu_pd(data);
}

INLINE __m256i first_lanes(size_t count)
{
    return _mm256_cmpgt_epi64(_mm256_set1_epi64x((int64_t)count), _mm256_setr_epi64x(0, 1, 2, 3));
}

INLINE vec vec_load_first(size_t size, const void *data, size_t count)
{
    if (size == sizeof(float)) {
        __m128i mask = _mm_cmpgt_epi32(_mm_set1_epi32((int)count), _mm_setr_epi32(0, 1, 2, 3));
        return _mm256_cvtps_pd(_mm_maskload_ps(data, mask));
    }
    return _mm256_maskload_pd(data, first_lanes(count));
}

INLINE void vec_store(size_t size, void *target, vec value)
{
    if (size == sizeof(float)) {
        _mm_storeu_ps(target, _mm256_cvtpd_ps(value));
    } else {
        _mm256_storeu_pd(target, value);
    }
}

INLINE vec vec_add(vec a, vec b)
{
    return _mm256_add_pd(a, b);
}

INLINE vec vec_subtract(vec a, vec b)
{
    return _mm256_sub_pd(a, b);
}

INLINE vec vec_multiply(vec a, vec b)
{
    return _mm256_mul_pd(a, b);
}

INLINE vec vec_divide(vec a, vec b)
{
    return _mm256_div_pd(a, b);
}

INLINE vec vec_lesser(vec a, vec b)
{
    return _mm256_min_pd(a, b);
}

INLINE vec vec_greater(vec a, vec b)
{
    return _mm256_max_pd(a, b);
}

INLINE vec vec_if_nan(vec tested, vec then, vec otherwise)
{
    return _mm256_blendv_pd(otherwise, then, _mm256_cmp_pd(tested, tested, _CMP_UNORD_Q));
}

INLINE vec vec_if_first(size_t count, vec then, vec otherwise)
{
    return _mm256_blendv_pd(otherwise, then, _mm256_castsi256_pd(first_lanes(count)));
}

INLINE vec vec_evens(vec a, vec b)
{
    return _mm256_unpacklo_pd(a, b);
}

INLINE vec vec_odds(vec a, vec b)
{
    return _mm256_unpackhi_pd(a, b);
}

INLINE vec vec_lows(vec a, vec b)
{
    return _mm256_permute2f128_pd(a, b, 0x20);
}

INLINE vec vec_highs(vec a, vec b)
{
    return _mm256_permute2f128_pd(a, b, 0x31);
}

#include "query/kernel_loops.h"
#endif
