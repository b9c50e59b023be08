/* Reads of runs. Results borrow from the store and the arena, until the next change. */
#ifndef TD_STORE_RUNS_H
#define TD_STORE_RUNS_H

#include "store/store.h"

typedef struct td_metric_summary {
    td_str key;
    int64_t count;
    int64_t step; /* if `count` is not 0 */
    bool has_last, has_extremes;
    double last, min, max;
} td_metric_summary;

typedef struct td_run_info {
    td_str name;
    td_attrs attrs;
    double created, updated;
    const td_metric_summary *metrics; /* in byte order of key */
    size_t metric_count;
} td_run_info;

/* It may be postponed (store/errand.h). */
td_code td_store_runs(td_store *store, const td_page *page, td_arena *arena, td_run_info **runs,
                      size_t *count, td_error *err);

/* `not_found` if there is no such run. */
td_code td_store_run_attrs(td_store *store, td_str run, td_attrs *attrs, td_error *err);

#endif
