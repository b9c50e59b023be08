/* On x86-64 the build gives this file -mavx2. */
#include "disk/checksum_kernel.h"

uint64_t td_checksum_avx2(const struct iovec *pieces, size_t count)
{
    return td_checksum_kernel(pieces, count);
}
