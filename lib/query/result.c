#include "query/result.h"

#include "query/kernels.h"
#include "tensor/convert.h"

size_t td_size_product(const int64_t *dims, int count)
{
    size_t product = 1;
    for (int i = 0; i < count; i++) {
        product = td_size_multiply(product, (size_t)dims[i]);
    }
    return product;
}

td_code td_result_check_size(size_t size, size_t max_size, const char *advice, td_error *err)
{
    max_size = TD_MIN(max_size, (size_t)INT64_MAX);
    if (size > max_size) {
        return td_fail_limit(
            err, "max_message", max_size, size,
            "the result would have at least %zu bytes, and the limit (max_message) is "
            "%zu: %s",
            size, max_size, advice);
    }
    return TD_OK;
}

td_code td_result_check_dtype(td_op op, td_dtype dtype, td_error *err)
{
    bool takes_complex = td_op_is_total(op);
    if (td_dtype_is_text(dtype) || (td_dtype_is_complex(dtype) && !takes_complex)) {
        return td_fail(err, TD_ERR_DTYPE, "%s expects %s, got %s", td_op_name(op),
                       takes_complex ? "numbers" : "real numbers", td_dtype_name(dtype));
    }
    return TD_OK;
}

td_dtype td_result_dtype(td_op op, td_dtype dtype)
{
    if (td_op_is_index(op)) {
        return TD_INT64;
    }
    if (op == TD_OP_MIN || op == TD_OP_MAX || td_dtype_is_complex(dtype)) {
        return dtype;
    }
    if (td_dtype_is_float(dtype)) {
        return dtype == TD_FLOAT64 ? TD_FLOAT64 : TD_FLOAT32;
    }
    if (op == TD_OP_SUM) {
        return td_dtype_is_unsigned(dtype) ? TD_UINT64 : TD_INT64;
    }
    return TD_FLOAT64;
}

void td_result_store_reals(const double *values, double divisor, size_t count, td_dtype dtype,
                           void *target)
{
    if (td_kernels_take(dtype)) {
        td_kernels_chosen()->store(values, divisor, count, dtype, target);
    } else {
        td_error unused;
        (void)td_convert(TD_FLOAT64, values, dtype, target, count, &unused);
    }
}

bool td_result_store_wholes(const td_whole *values, size_t count, td_dtype dtype, void *target)
{
    size_t size = td_dtype_size(dtype);
    bool fits = true;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = (uint64_t)values[i];
        fits &= td_whole_fits(values[i], dtype);
        if (size == sizeof(bits)) {
            ((uint64_t *)target)[i] = bits;
        } else {
            memcpy((char *)target + i * size, &bits, size); /* the low bytes come first */
        }
    }
    return fits;
}
