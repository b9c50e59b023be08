/* A process has only so many mappings (vm.max_map_count), and at that limit even malloc fails. So
 * the results of all its clients together get a share of them, and past that they are copied. */
#ifndef TD_CLIENT_MAPPINGS_H
#define TD_CLIENT_MAPPINGS_H

#include <stdbool.h>
#include <stddef.h>

/* Whether a result of `size` bytes may have `count` mappings. If so, give them back later. */
bool td_mappings_take(size_t count, size_t size);
void td_mappings_give(size_t count);

#endif
