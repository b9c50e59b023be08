#ifndef TD_DISK_CHECKSUM_H
#define TD_DISK_CHECKSUM_H

#include <stdint.h>
#include <sys/uio.h>

/* The unseeded 64-bit XXH3 of the pieces, joined. */
uint64_t td_checksum(const struct iovec *pieces, size_t count);

static inline uint64_t td_checksum_of(const void *data, size_t size)
{
    return td_checksum(&(struct iovec){(void *)data, size}, 1);
}

#endif
