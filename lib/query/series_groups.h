/* Which rows a series covers, and the group of each.
 *
 * Steps and times are both handled as *keys*: int64 numbers in the same order as x. A group is then
 * a range of keys, so finding a row's group takes comparisons, and no division. */
#ifndef TD_QUERY_SERIES_GROUPS_H
#define TD_QUERY_SERIES_GROUPS_H

#include "query/series.h"

#define TD_SERIES_BATCH ((size_t)1024)

/* The selected rows, a batch at a time. */
typedef struct td_series_rows {
    const td_value *rows;
    const td_series_options *options;
    int64_t least, greatest; /* the keys that may be selected */
    size_t next;
    size_t count;
    const int64_t *keys; /* these two point into the rows, unless they had to be copied */
    const double *values;
    int64_t copied_keys[TD_SERIES_BATCH];
    double copied_values[TD_SERIES_BATCH];
} td_series_rows;

void td_series_rows_start(td_series_rows *batch, const td_value *rows,
                          const td_series_options *options);

/* False at the end. A batch may be empty. */
bool td_series_rows_next(td_series_rows *batch, bool with_values);

double td_series_time_of(int64_t key);

typedef struct td_series_groups {
    size_t count;
    int64_t *starts; /* each group's least key; some groups may have none before the next */
    int64_t last_key;
    bool by_time;
    double first_time, per_unit; /* for guessing a key's group */
} td_series_groups;

td_code td_series_groups_find(const td_value *rows, const td_series_options *options,
                              td_arena *arena, td_series_groups *groups, td_error *err);

/* The group of a selected row. */
size_t td_series_group_of(const td_series_groups *groups, int64_t key);

#endif
