/* Which of some consecutive rows belong together. Rows join at the end and leave from the front. */
#ifndef TD_QUERY_EPISODES_H
#define TD_QUERY_EPISODES_H

#include "base/table.h"
#include "tensor/parts.h"

typedef struct td_episodes {
    td_table table;              /* by value */
    td_row_range rows;           /* positions */
    struct td_episode_row *ring; /* which positions index */
    size_t capacity;             /* a power of two */
} td_episodes;

/* The rows of one episode, in order, and the place of one of them. */
typedef struct td_neighbours {
    const int64_t *positions;
    int64_t count, at;
} td_neighbours;

/* Has no rows, and starts at `first`. It needs freeing even if this fails. */
bool td_episodes_init(td_episodes *episodes, td_budget *budget, int64_t first);
void td_episodes_free(td_episodes *episodes);

/* Adds `count` rows. `values` is a vector of integers, or NULL if all rows are one episode. When
 * memory has run out, only some have been added. */
bool td_episodes_add(td_episodes *episodes, const td_array *values, int64_t count);

void td_episodes_drop_before(td_episodes *episodes, int64_t position);

/* Of a row that it has. Good until the next change. */
td_neighbours td_episodes_find(const td_episodes *episodes, int64_t position);

#endif
