#include "tensor/convert_avx2.h"

#include "base/cpu.h"

#ifdef TD_HAS_AVX2_KERNELS
#include <immintrin.h>
#include <math.h>

#define LANES 8
#define KERNEL TD_AVX2 __attribute__((always_inline)) static inline

/* NaNs come out quiet, as they do from every other conversion. */
KERNEL __m256 widen_bfloat16(__m128i halves)
{
    __m256 values = _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
    __m256 quiet = _mm256_castsi256_ps(_mm256_set1_epi32(0x400000));
    return _mm256_or_ps(values, _mm256_and_ps(_mm256_cmp_ps(values, values, _CMP_UNORD_Q), quiet));
}

/* Every kernel passes through float32, so one of its two steps must be exact. */
KERNEL __m256 load(td_dtype from, const char *source)
{
    const __m128i *packed = (const __m128i *)source;
    const double *wide = (const double *)source;
    switch (from) {
    case TD_UINT8:
        return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(packed)));
    case TD_FLOAT16:
        return _mm256_cvtph_ps(_mm_loadu_si128(packed));
    case TD_BFLOAT16:
        return widen_bfloat16(_mm_loadu_si128(packed));
    case TD_FLOAT32:
        return _mm256_loadu_ps((const float *)source);
    default:
        return _mm256_set_m128(_mm256_cvtpd_ps(_mm256_loadu_pd(wide + 4)),
                               _mm256_cvtpd_ps(_mm256_loadu_pd(wide)));
    }
}

KERNEL __m128i round_to_bfloat16(__m256 values)
{
    __m256i bits = _mm256_castps_si256(values);
    __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    bits = _mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff)));
    bits = _mm256_srli_epi32(bits, 16);
    return _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1));
}

KERNEL void store(td_dtype to, __m256 values, char *target)
{
    double *wide = (double *)target;
    switch (to) {
    case TD_FLOAT16:
        _mm_storeu_si128((__m128i *)target, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
        break;
    case TD_BFLOAT16:
        _mm_storeu_si128((__m128i *)target, round_to_bfloat16(values));
        break;
    case TD_FLOAT32:
        _mm256_storeu_ps((float *)target, values);
        break;
    default:
        _mm256_storeu_pd(wide, _mm256_cvtps_pd(_mm256_castps256_ps128(values)));
        _mm256_storeu_pd(wide + 4, _mm256_cvtps_pd(_mm256_extractf128_ps(values, 1)));
    }
}

KERNEL size_t run(td_dtype from, const char *source, td_dtype to, char *target, size_t count)
{
    bool narrows = td_dtype_size(to) < td_dtype_size(from);
    float overflow = to == TD_FLOAT16 ? 65520.0F : to == TD_BFLOAT16 ? 0x1.ffp127F : INFINITY;
    size_t done = 0;
    for (; done + LANES <= count; done += LANES) {
        __m256 values = load(from, source + done * td_dtype_size(from));
        __m256 sizes = _mm256_andnot_ps(_mm256_set1_ps(-0.0F), values);
        if (narrows &&
            _mm256_movemask_ps(_mm256_cmp_ps(sizes, _mm256_set1_ps(overflow), _CMP_NLT_UQ))) {
            break;
        }
        store(to, values, target + done * td_dtype_size(to));
    }
    return done;
}

#define PAIR(from, to) ((from) << 8 | (to))
#define CASE(from, to)                                                                             \
    case PAIR(from, to):                                                                           \
        return run(from, source, to, target, count)

TD_AVX2 static size_t dispatch(td_dtype from, const char *source, td_dtype to, char *target,
                               size_t count)
{
    switch (PAIR(from, to)) {
        CASE(TD_UINT8, TD_FLOAT32);
        CASE(TD_UINT8, TD_FLOAT64);
        CASE(TD_FLOAT16, TD_FLOAT32);
        CASE(TD_FLOAT16, TD_FLOAT64);
        CASE(TD_BFLOAT16, TD_FLOAT32);
        CASE(TD_BFLOAT16, TD_FLOAT64);
        CASE(TD_FLOAT32, TD_FLOAT16);
        CASE(TD_FLOAT32, TD_BFLOAT16);
        CASE(TD_FLOAT32, TD_FLOAT64);
        CASE(TD_FLOAT64, TD_FLOAT32);
    default:
        return 0;
    }
}
#endif

size_t td_convert_avx2(td_dtype from, const char *source, td_dtype to, char *target, size_t count)
{
#ifdef TD_HAS_AVX2_KERNELS
    if (td_cpu_avx2 && count >= LANES) {
        return dispatch(from, source, to, target, count);
    }
#else
    (void)from, (void)source, (void)to, (void)target, (void)count;
#endif
    return 0;
}
