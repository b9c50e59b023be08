/* float16 and bfloat16, held as their bits. */
#ifndef TD_TENSOR_HALF_H
#define TD_TENSOR_HALF_H

#include <stdint.h>
#include <string.h>

static inline float td_bfloat16_to_float(uint16_t half)
{
    uint32_t bits = (uint32_t)half << 16;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float td_float16_to_float(uint16_t half)
{
    uint32_t exponent = half >> 10 & 0x1f;
    uint32_t fraction = half & 0x3ff;
    float value = (float)fraction * 0x1p-24F;
    if (exponent != 0) {
        uint32_t bits = (exponent == 0x1f ? 0xff : exponent + 112) << 23 | fraction << 13;
        memcpy(&value, &bits, sizeof value);
    }
    return half >> 15 ? -value : value;
}

/* Rounds once, to nearest even, into 16 bits of which `width` are the fraction. */
static inline uint16_t td_half_round(double value, int width)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    uint64_t sign = bits >> 48 & 0x8000;
    uint64_t fraction = bits & ((UINT64_C(1) << 52) - 1);
    uint64_t infinity = UINT64_C(0x7fff) >> width << width;
    int exponent = (int)(bits >> 52 & 0x7ff);
    if (exponent == 0x7ff && fraction != 0) {
        return (uint16_t)(sign | infinity | 1U << (width - 1) | fraction >> (52 - width));
    }
    exponent += (1 << (14 - width)) - 1 - 1023;
    int shift = 52 - width + (exponent < 1 ? 1 - exponent : 0);
    if (shift > 54) {
        return (uint16_t)sign;
    }
    /* The leading 1, and any carry from rounding, add to the exponent. */
    fraction |= UINT64_C(1) << 52;
    fraction += (UINT64_C(1) << (shift - 1)) - 1 + (fraction >> shift & 1);
    uint64_t rounded = (fraction >> shift) + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << width);
    return (uint16_t)(sign | (rounded < infinity ? rounded : infinity));
}

/* What is too large becomes infinity. */
static inline uint16_t td_float16_from_double(double value)
{
    return td_half_round(value, 10);
}

static inline uint16_t td_bfloat16_from_double(double value)
{
    return td_half_round(value, 7);
}

#endif
