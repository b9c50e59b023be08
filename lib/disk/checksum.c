#include "base/cpu.h"
#include "disk/checksum_kernel.h"

uint64_t td_checksum(const struct iovec *pieces, size_t count)
{
#ifdef TD_HAS_AVX2_KERNELS
    if (td_cpu_avx2) {
        return td_checksum_avx2(pieces, count);
    }
#endif
    return td_checksum_kernel(pieces, count);
}
