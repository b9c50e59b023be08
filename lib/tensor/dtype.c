#include "tensor/dtype.h"

static const td_str names[] = {
    [TD_DTYPE_UNKNOWN] = TD_STR_INIT("unknown"),
    [TD_BOOL] = TD_STR_INIT("bool"),
    [TD_INT8] = TD_STR_INIT("int8"),
    [TD_INT16] = TD_STR_INIT("int16"),
    [TD_INT32] = TD_STR_INIT("int32"),
    [TD_INT64] = TD_STR_INIT("int64"),
    [TD_UINT8] = TD_STR_INIT("uint8"),
    [TD_UINT16] = TD_STR_INIT("uint16"),
    [TD_UINT32] = TD_STR_INIT("uint32"),
    [TD_UINT64] = TD_STR_INIT("uint64"),
    [TD_FLOAT16] = TD_STR_INIT("float16"),
    [TD_BFLOAT16] = TD_STR_INIT("bfloat16"),
    [TD_FLOAT32] = TD_STR_INIT("float32"),
    [TD_FLOAT64] = TD_STR_INIT("float64"),
    [TD_COMPLEX64] = TD_STR_INIT("complex64"),
    [TD_COMPLEX128] = TD_STR_INIT("complex128"),
    [TD_STRING] = TD_STR_INIT("string"),
    [TD_BYTES] = TD_STR_INIT("bytes"),
};

const char *td_dtype_name(td_dtype dtype)
{
    return names[(size_t)dtype < TD_COUNT(names) ? dtype : TD_DTYPE_UNKNOWN].data;
}

td_dtype td_dtype_from_name(td_str name)
{
    if (td_str_is(name, "float32")) { /* by far the commonest */
        return TD_FLOAT32;
    }
    for (size_t i = TD_BOOL; i < TD_COUNT(names); i++) {
        if (td_str_equal(name, names[i])) {
            return (td_dtype)i;
        }
    }
    return TD_DTYPE_UNKNOWN;
}

/* The bytes of the smallest float that holds this type, or each part of it. */
static size_t float_width(td_dtype dtype)
{
    size_t size = td_dtype_size(dtype);
    if (td_dtype_is_complex(dtype)) {
        return size / 2;
    }
    return td_dtype_is_float(dtype) ? size : TD_MIN(2 * size, 8);
}

td_dtype td_dtype_promote(td_dtype a, td_dtype b)
{
    td_dtype low = TD_MIN(a, b), high = TD_MAX(a, b);
    if (low == high || low == TD_DTYPE_UNKNOWN) {
        return high;
    }
    if (td_dtype_is_text(high)) {
        return td_dtype_is_text(low) ? TD_BYTES : TD_DTYPE_UNKNOWN;
    }
    if (td_dtype_is_integer(high)) {
        if (!td_dtype_is_signed(low) || td_dtype_is_signed(high)) {
            return high;
        }
        return high == TD_UINT64 ? TD_FLOAT64 : TD_MAX(low, high - TD_UINT8 + TD_INT16);
    }
    size_t width = TD_MAX(float_width(low), float_width(high));
    if (td_dtype_is_complex(high)) {
        return width == 8 ? TD_COMPLEX128 : TD_COMPLEX64;
    }
    if (width == 2 && low != TD_FLOAT16) {
        return high;
    }
    return width == 8 ? TD_FLOAT64 : TD_FLOAT32;
}
