/* What a metric has beyond a buffer: a fixed kind of spec, its workers' steps, and a summary. */
#ifndef TD_STORE_METRIC_H
#define TD_STORE_METRIC_H

#include <math.h>

#include "query/series.h"
#include "store/runs.h"
#include "store/state.h"

/* Every metric of scalar numbers shares the first. The second leaves `value` open. */
extern const td_spec td_scalar_metric_spec, td_open_metric_spec;

/* Whether a spec has a metric's members. */
bool td_is_metric_spec(const td_spec *spec);

/* Of a metric's spec. */
static inline bool td_metric_holds_scalars(const td_spec *spec, td_dtype dtype)
{
    const td_spec *value = &spec->members[TD_METRIC_VALUE];
    return value->structure == TD_ARRAY && value->shape.rank == 0 && value->dtype == dtype;
}

/* One of the members before `value`, or that too if it is a scalar. The metric has rows in memory.
 */
static inline const void *td_metric_column(const td_entry *entry, size_t member)
{
    return entry->rows->columns[member].data;
}

/* NULL if the run has no such metric. */
td_entry *td_metric_find(td_store *store, td_str run, td_str key);

/* Makes a slot for the last step of each of these workers. */
bool td_metric_claim(td_entry *entry, const void *workers, int64_t count);

/* The two halves of an append: before it may be refused, and once its rows are held. */
bool td_metric_reserve(td_entry *entry, const td_append_effect *append);
void td_metric_record(td_entry *entry, const td_append_effect *append);

/* Takes each worker's last step from rows whose workers all have a slot. Neither need be aligned.
 */
void td_metric_follow(td_metric *metric, const void *workers, const void *steps, int64_t count);

static inline td_digest *td_leaves_digests(const td_leaves *leaves)
{
    return (td_digest *)td_block_bytes(leaves->block) + leaves->start;
}

/* After its rows in memory have changed at either end. Without memory, some leaves get no digest.
 */
void td_metric_keep_digests(td_entry *entry);

/* Before the rows from this position on change. */
void td_metric_cut_digests(td_entry *entry, int64_t position);

/* That of no rows if `known`, and otherwise of rows that nothing is known of. */
td_kept_summary td_summary_blank(bool known, int64_t first);

/* After rows have come or gone in any way but by an append or from the front. */
static inline void td_summary_forget(td_entry *entry)
{
    entry->metric->summary = td_summary_blank(false, entry->first);
}

/* Once the `count` newest rows are held. */
void td_summary_note_append(td_entry *entry, int64_t count);

/* It may be postponed (store/errand.h). */
td_code td_metric_summarize(td_entry *entry, td_metric_summary *summary, td_error *err);

#endif
