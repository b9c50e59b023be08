#include "client/mappings.h"

#include <stdatomic.h>

#include "base/macros.h"
#include "base/system.h"

/* A result of this size is dear to copy, so some mappings are kept back for such ones. */
#define LARGE_RESULT (16 * TD_MIB)

static atomic_size_t in_use, known_limit;

bool td_mappings_take(size_t count, size_t size)
{
    if (!known_limit) {
        known_limit = td_max_map_count();
    }
    size_t share = known_limit / 2 + (size >= LARGE_RESULT ? known_limit / 8 : 0);
    if (atomic_fetch_add(&in_use, count) + count > share) {
        td_mappings_give(count);
        return false;
    }
    return true;
}

void td_mappings_give(size_t count)
{
    atomic_fetch_sub(&in_use, count);
}
