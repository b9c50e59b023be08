#include "base/random.h"

#include <errno.h>
#include <sys/random.h>

uint64_t td_random_seed(void)
{
    uint64_t seed = 0;
    while (getrandom(&seed, sizeof seed, 0) < 0 && errno == EINTR) {
    }
    return seed;
}
