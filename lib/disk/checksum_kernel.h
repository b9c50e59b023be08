/* xxHash picks its instructions when it is compiled, so this is compiled once for each set. */
#ifndef TD_DISK_CHECKSUM_KERNEL_H
#define TD_DISK_CHECKSUM_KERNEL_H

#include <xxhash.h>

#include "disk/checksum.h"

uint64_t td_checksum_avx2(const struct iovec *pieces, size_t count);

static inline uint64_t td_checksum_kernel(const struct iovec *pieces, size_t count)
{
    if (count == 1) {
        return XXH3_64bits(pieces->iov_base, pieces->iov_len);
    }
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_64bits_reset(&state);
    for (size_t i = 0; i < count; i++) {
        XXH3_64bits_update(&state, pieces[i].iov_base, pieces[i].iov_len);
    }
    return XXH3_64bits_digest(&state);
}

#endif
