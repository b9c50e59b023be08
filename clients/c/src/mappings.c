#include "client/mappings.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"

#define USUAL_LIMIT 65530

/* A result of this size is dear to copy, so some mappings are kept back for such ones. */
#define LARGE_RESULT (16 * TD_MIB)

static atomic_size_t in_use, known_limit;

static size_t read_limit(void)
{
    char text[24] = "";
    int file = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return USUAL_LIMIT;
    }
    size_t limit = read(file, text, sizeof text - 1) > 0 ? strtoul(text, NULL, 10) : 0;
    close(file);
    return limit ? limit : USUAL_LIMIT;
}

bool td_mappings_take(size_t count, size_t size)
{
    if (!known_limit) {
        known_limit = read_limit();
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
