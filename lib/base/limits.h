#ifndef TD_BASE_LIMITS_H
#define TD_BASE_LIMITS_H

#include "base/macros.h"

/* The most dimensions of any value, the row axis included, whatever max_rank says. */
#define TD_RANK_CEILING 64

/* The deepest that MessagePack containers nest in a message. */
#define TD_NESTING_MAX 32

typedef struct td_limits {
    size_t max_message, max_rank, max_depth, max_fields, max_attrs, max_buffers, max_memory;
} td_limits;

/* max_memory is open here; the daemon sets it from the machine. */
#define TD_DEFAULT_LIMITS ((td_limits){TD_GIB, 31, 8, 4096, 64 * TD_KIB, 1000000, (size_t)-1 / 2})

#endif
