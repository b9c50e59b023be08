/* The groups of a series. Each is a range of keys, so finding a row's group takes comparisons, and
 * no division. */
#ifndef TD_QUERY_SERIES_GROUPS_H
#define TD_QUERY_SERIES_GROUPS_H

#include "query/series_walk.h"

typedef struct td_series_groups {
    size_t count;
    int64_t *starts; /* each group's least key; some groups may have none before the next */
    int64_t last_key;
    bool by_time;
    double first_time, per_unit; /* for guessing a key's group */
} td_series_groups;

td_code td_series_groups_find(td_metric_reader *reader, const td_series_options *options,
                              td_arena *arena, td_series_groups *groups, td_error *err);

/* Of a key from the first start to `last_key`. */
size_t td_series_group_of(const td_series_groups *groups, int64_t key);

static inline td_key_range td_series_group_keys(const td_series_groups *groups, size_t group)
{
    return (td_key_range){groups->starts[group], group + 1 < groups->count
                                                     ? groups->starts[group + 1] - 1
                                                     : groups->last_key};
}

#endif
