#ifndef TD_BASE_RANDOM_H
#define TD_BASE_RANDOM_H

#include <stdint.h>

/* SplitMix64: any state is a good seed. Not for secrets. */
typedef struct td_random {
    uint64_t state;
} td_random;

/* 64 bits from the kernel. */
uint64_t td_random_seed(void);

static inline uint64_t td_random_next(td_random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* From 0 up to `bound`, with a bias of at most bound / 2^64. */
static inline uint64_t td_random_below(td_random *random, uint64_t bound)
{
    return (uint64_t)((unsigned __int128)td_random_next(random) * bound >> 64);
}

/* From 0 up to 1. */
static inline double td_random_unit(td_random *random)
{
    return (double)(td_random_next(random) >> 11) * 0x1p-53;
}

#endif
