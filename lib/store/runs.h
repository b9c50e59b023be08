/* Reads of runs. Results borrow from the store and the arena, until the next change. */
#ifndef TD_STORE_RUNS_H
#define TD_STORE_RUNS_H

#include "query/step_means.h"
#include "store/life.h"

typedef struct td_metric_summary {
    td_str key;
    int64_t count;
    int64_t step; /* if `count` is not 0 */
    bool has_last, has_extremes, has_last_mean, has_means;
    double last, min, max;
    td_step_mean last_mean;
    td_mean_extremes means;
} td_metric_summary;

typedef struct td_run_info {
    td_str name;
    td_attrs attrs;
    double created, updated;
    double ttl;                       /* 0 for none */
    const td_metric_summary *metrics; /* in byte order of key */
    size_t metric_count;
    const td_run_life *life;
} td_run_info;

/* These two leave out the metrics. The second is `not_found` if there is no such run. */
td_code td_store_runs(td_store *store, const td_page *page, td_arena *arena, td_run_info **runs,
                      size_t *count, td_error *err);
td_code td_store_run(td_store *store, td_str name, td_run_info *run, td_error *err);

/* It may be postponed (store/errand.h). */
td_code td_store_add_metrics(td_store *store, td_run_info *runs, size_t count, td_arena *arena,
                             td_error *err);

/* A metric that the run lacks is like one with no rows. It may be postponed. */
td_code td_store_summarize(td_store *store, td_str run, td_str key, td_metric_summary *summary,
                           td_error *err);

/* `not_found` if there is no such run. */
td_code td_store_run_attrs(td_store *store, td_str run, td_attrs *attrs, td_error *err);

#endif
