#ifndef TD_TENSOR_DTYPE_H
#define TD_TENSOR_DTYPE_H

#include <tensord/types.h>

#include "base/str.h"

/* TD_DTYPE_UNKNOWN if the name is none of them. */
td_dtype td_dtype_from_name(td_str name);

/* The type that NumPy would give a mix of the two, where TD_DTYPE_UNKNOWN yields to any other. Text
 * and a number have none, and give TD_DTYPE_UNKNOWN. */
td_dtype td_dtype_promote(td_dtype a, td_dtype b);

/* Bytes for each element: 0 for text and for TD_DTYPE_UNKNOWN. */
static inline size_t td_dtype_size(td_dtype dtype)
{
    static const uint8_t sizes[] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16, 0, 0};
    return sizes[dtype];
}

static inline bool td_dtype_is_signed(td_dtype dtype)
{
    return dtype >= TD_INT8 && dtype <= TD_INT64;
}

static inline bool td_dtype_is_unsigned(td_dtype dtype)
{
    return dtype >= TD_UINT8 && dtype <= TD_UINT64;
}

static inline bool td_dtype_is_integer(td_dtype dtype)
{
    return dtype >= TD_INT8 && dtype <= TD_UINT64;
}

static inline bool td_dtype_is_float(td_dtype dtype)
{
    return dtype >= TD_FLOAT16 && dtype <= TD_FLOAT64;
}

/* bool, an integer or a float. */
static inline bool td_dtype_is_real(td_dtype dtype)
{
    return dtype >= TD_BOOL && dtype <= TD_FLOAT64;
}

static inline bool td_dtype_is_complex(td_dtype dtype)
{
    return dtype == TD_COMPLEX64 || dtype == TD_COMPLEX128;
}

/* The type of each part of a complex number; any other type itself. */
static inline td_dtype td_dtype_part(td_dtype dtype)
{
    return dtype == TD_COMPLEX64 ? TD_FLOAT32 : dtype == TD_COMPLEX128 ? TD_FLOAT64 : dtype;
}

static inline bool td_dtype_is_text(td_dtype dtype)
{
    return dtype == TD_STRING || dtype == TD_BYTES;
}

#endif
