/* Puts runs in the order of their values, a little at a time. It copies names and values, so the
 * store may change between its calls. */
#ifndef TD_DAEMON_FILTER_RANKING_H
#define TD_DAEMON_FILTER_RANKING_H

#include <msgpack.h>

#include "base/bytes.h"
#include "daemon/filter/language.h"

typedef struct td_ranking {
    td_arena copies;
    td_bytes runs; /* a heap, and behind it those that have left the heap, the first last */
    size_t sorted;
    size_t taken; /* for the caller, to keep its place in the order */
    const struct td_ranked *after;
} td_ranking;

td_ranking td_ranking_blank(td_budget *budget);
void td_ranking_free(td_ranking *ranking);

/* Both take a value for each field of the order, and are false if memory has run out. The first has
 * the second leave out all that would not come after this run. */
bool td_ranking_start_after(td_ranking *ranking, td_fields order, td_str name,
                            const msgpack_object *values);
bool td_ranking_add(td_ranking *ranking, td_fields order, td_str name,
                    const msgpack_object *values);

/* Once all have been added: the name at this place in the order, or an absent one past the end. */
td_str td_ranking_at(td_ranking *ranking, td_fields order, size_t place);

#endif
