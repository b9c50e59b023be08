#ifndef TD_TENSOR_CONVERT_AVX2_H
#define TD_TENSOR_CONVERT_AVX2_H

#include "tensor/dtype.h"

/* Converts as many of the first elements as a vector kernel can, and returns how many. It stops
 * short of anything that might be refused, and leaves the rest to the portable code. */
size_t td_convert_avx2(td_dtype from, const char *source, td_dtype to, char *target, size_t count);

#endif
